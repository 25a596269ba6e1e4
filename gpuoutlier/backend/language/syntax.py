"""The front end of both devices: checks an element function, and reduces it to a few forms.

In the tree that it returns, every name from outside the function has become an `ast.Constant`.
An assignment has one target, and is an `ast.AnnAssign` where it declares a local. A loop's
iterator has a start, a stop and a step.
"""

import ast
import functools
import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from .markers import BUILTINS, ELEMENTS, MATHS, PRIMITIVES, KernelError
from .primitives import as_leader, block_sync, leader, local, spread
from .signature import is_constant, surroundings

_OPERATORS = (
    ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr, ast.BitXor,
    ast.LShift, ast.RShift, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.USub, ast.Not,
    ast.Invert,
)  # fmt: skip


@dataclass(frozen=True)
class Tree:
    parameters: list[str]
    body: list[ast.stmt]
    reassigned: set[str]


@functools.cache
def tree_of(function: FunctionType) -> Tree:
    definition, checker = _definition(function), _Checker(function)
    given = definition.args
    if given.vararg or given.kwarg or given.kwonlyargs or given.defaults:
        checker.reject(definition, "may have only plain parameters")
    names = [parameter.arg for parameter in given.posonlyargs + given.args]
    statements = definition.body[1:] if ast.get_docstring(definition) else definition.body
    return Tree(names, checker.block(statements, *names), checker.reassigned)


def _definition(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    text = getattr(function, "source", None) or "".join(linecache.getlines(code.co_filename))
    definition, compiled = _definitions(text).get(code.co_firstlineno, (None, None))
    # Kernels are kept under a digest of the loaded code, so the text must be that code's.
    if not definition or (compiled.co_code, compiled.co_consts, compiled.co_names) != (
        code.co_code, code.co_consts, code.co_names,
    ):  # fmt: skip
        raise KernelError(f"the source of {code.co_name} is missing, or has changed since import")
    return definition


@functools.cache
def _definitions(text: str) -> dict[int, tuple[Any, Any]]:
    """A file's functions and their code, by first line."""

    def within(code: CodeType) -> Iterator[CodeType]:
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield from (*within(inner), inner)

    module, found = ast.parse(text), {}
    codes = within(compile(text, "<kernels>", "exec", dont_inherit=True))
    by_place, pending = {(one.co_firstlineno, one.co_name): one for one in codes}, list(module.body)
    for node in pending:
        pending += [*getattr(node, "body", ()), *getattr(node, "orelse", ())]
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(marker.lineno for marker in node.decorator_list)])
            found[line] = node, by_place[line, node.name]
    return found


def _call_of(callee: Any, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Constant(callee), list(arguments), [])


class _Checker:
    def __init__(self, function: FunctionType) -> None:
        self.function, self.outside = function, surroundings(function)
        self.scopes: list[set[str]] = []
        self.counters: list[str] = []
        self.reassigned: set[str] = set()

    def reject(self, node: Any, reason: str = "is not supported") -> NoReturn:
        text = ast.unparse(node).splitlines()[0]
        raise KernelError(f"{self.function.__name__}, line {node.lineno}: `{text}` {reason}")

    def is_declared(self, name: str) -> bool:
        return any(name in scope for scope in self.scopes)

    def block(self, statements: list[ast.stmt], *declared: str) -> list[ast.stmt]:
        self.scopes.append(set(declared))
        checked = [ast.copy_location(new, old) for old in statements for new in self.statement(old)]
        self.scopes.pop()
        return checked

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                # As in Python, every value is read before any target is written.
                held = [ast.Name(f"at{node.lineno}_{k}") for k in range(len(values))]
                reads = list(map(self.assignment, held, map(self.value, values)))
                return reads + list(map(self.assignment, targets, held))
            case ast.Assign([target], value):
                return [self.assignment(target, self.value(value))]
            case ast.AugAssign(target, operator, value):
                whole = ast.copy_location(ast.BinOp(target, operator, value), node)
                return [self.assignment(target, self.expression(whole))]
            case ast.If(test, body, otherwise):
                return [ast.If(self.expression(test), self.block(body), self.block(otherwise))]
            case ast.While(test, body, []):
                return [ast.While(self.expression(test), self.block(body), [])]
            case ast.For(ast.Name(name) as counter, ast.Call(_, _, []) as call, body, []):
                if self.is_declared(name) and name != "_":
                    self.reject(counter, "is in use, and so cannot count a loop")
                iterator = self.iterator(call)
                self.counters.append(name)
                body = self.block(body, name)
                self.counters.pop()
                return [ast.For(counter, iterator, body, [])]
            case ast.With([ast.withitem(ast.Call(entered, [], []), None)], body) if (
                self.resolve(entered) is as_leader
            ):
                wait, test = _call_of(block_sync), _call_of(leader)
                return [ast.Expr(wait), ast.If(test, self.block(body), []), ast.Expr(wait)]
            case ast.Return(value):
                return [ast.Return(value and self.expression(value))]
            case ast.Expr(ast.Call() as call):
                return [ast.Expr(self.expression(call))]
            case ast.Break() | ast.Continue():
                return [node]
            case ast.Pass():
                return []
        self.reject(node)

    def assignment(self, target: ast.expr, value: ast.expr) -> ast.stmt:
        match target:
            case ast.Name(name) if name in self.counters:
                self.reject(target, "counts a loop, and so cannot be assigned")
            case ast.Name(name) if not self.is_declared(name):
                self.scopes[-1].add(name)
                return ast.AnnAssign(target, ast.Constant(None), value, 1)
            case ast.Name(name):
                self.reassigned.add(name)
                return ast.Assign([target], value)
            case ast.Subscript() | ast.Attribute() if not self.is_outside(target):
                return ast.Assign([self.expression(target)], value)
        self.reject(target)

    def iterator(self, call: ast.Call) -> ast.Call:
        iterator, bounds = self.resolve(call.func), list(map(self.expression, call.args))
        if iterator not in (range, spread) or not 0 < len(bounds) <= (
            3 if iterator is range else 1
        ):
            self.reject(call)
        start, stop, step = [*[ast.Constant(0)] * (len(bounds) == 1), *bounds, ast.Constant(1)][:3]
        if not (isinstance(step, ast.Constant) and isinstance(step.value, int) and step.value):
            self.reject(call, "needs a constant step")
        return _call_of(iterator, start, stop, step)

    def value(self, node: ast.expr) -> ast.expr:
        """What a name may be given: any expression, or room."""
        is_call = isinstance(node, ast.Call) and self.is_outside(node.func)
        return self.call(node, local) if is_call else self.expression(node)

    def expression(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name(name) if self.is_declared(name):
                return node
            case ast.Constant(value) if is_constant(value):
                return node
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return ast.Constant(-value)
            case ast.Name() | ast.Attribute() if self.is_outside(node):
                if is_constant(value := self.resolve(node)):
                    return ast.Constant(value)
            case ast.Name():
                self.reject(node, "must first be assigned in the outermost block that uses it")
            case ast.Attribute(owner, field):
                return ast.Attribute(self.expression(owner), field)
            case ast.Subscript(pointer, index):
                return ast.Subscript(self.expression(pointer), self.expression(index))
            case ast.UnaryOp(sign, operand) if isinstance(sign, _OPERATORS):
                return ast.UnaryOp(sign, self.expression(operand))
            case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
                return ast.BinOp(self.expression(left), operator, self.expression(right))
            case ast.Compare(left, [relation], [right]) if isinstance(relation, _OPERATORS):
                return ast.Compare(self.expression(left), [relation], [self.expression(right)])
            case ast.BoolOp(connective, operands):
                return ast.BoolOp(connective, list(map(self.expression, operands)))
            case ast.IfExp(test, chosen, otherwise):
                return ast.IfExp(*map(self.expression, (test, chosen, otherwise)))
            case ast.Call():
                return self.call(node)
        self.reject(node)

    def call(self, node: Any, *also_allowed: Any) -> ast.expr:
        if node.keywords:
            self.reject(node, "must give its arguments by position")
        arguments = list(map(self.expression, node.args))
        if not self.is_outside(node.func):
            return ast.Call(self.expression(node.func), arguments, [])
        callee = self.resolve(node.func)
        if callee in (local, spread, as_leader) and callee not in also_allowed:
            self.reject(node, "cannot stand here")
        groups = ELEMENTS, PRIMITIVES, MATHS, BUILTINS
        if not (
            hasattr(callee, "_fields") or (callable(callee) and any(callee in g for g in groups))
        ):
            self.reject(node, "calls something that is not an element function")
        return _call_of(callee, *arguments)

    def is_outside(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id not in self.function.__code__.co_varnames

    def resolve(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name) if self.is_outside(node) and name in self.outside:
                return self.outside[name]
            case ast.Attribute(owner, name) if isinstance(
                module := self.resolve(owner), ModuleType
            ):
                if name in vars(module):
                    return vars(module)[name]
        self.reject(node, "is not a name from a module or an enclosing function")
