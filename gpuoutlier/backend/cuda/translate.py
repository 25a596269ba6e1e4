"""Turns element functions into CUDA C++ templates over the types of `primitives.cu`."""

import ast
import builtins
import inspect
import math
import textwrap
from pathlib import Path
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from ..language import CUDA_FILES, ELEMENTS, NEVER_INLINED, PRIMITIVES, Fixed, Kernel, spread
from ..signature import Kind, needed, passed

C_TYPES = {
    "int8": "signed char", "uint8": "unsigned char", "int16": "short", "uint16": "unsigned short",
    "int32": "int", "uint32": "unsigned", "int64": "long long", "uint64": "unsigned long long",
    "float32": "float", "float64": "double",
}  # fmt: skip
_INFIX = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.LShift: "<<", ast.RShift: ">>", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Eq: "==", ast.NotEq: "!=", ast.And: "&&", ast.Or: "||",
}  # fmt: skip
_CALLED = {ast.Div: "divide", ast.FloorDiv: "floor_divide", ast.Mod: "modulo"}
_PREFIX = {ast.USub: "-", ast.Not: "!", ast.Invert: "~"}
_LIBRARY: dict[Any, str] = {
    min: "lesser", max: "greater", abs: "magnitude", int: "(long long)", float: "(double)",
    math.sqrt: "root", math.log: "log", math.exp: "exp",
}  # fmt: skip


class TranslationError(Exception):
    """An element function leaves the subset that both devices support."""


def cuda_source(kernel: Kernel, kinds: tuple[Kind, ...]) -> str:
    """A whole program whose entry point takes the count, then the arguments' leaves in order."""
    records: dict[Any, None] = {}
    parameters = ["long long count"]
    arguments = [_argument(kind, parameters, records) for kind in kinds]
    functions = dict.fromkeys(_function_source(f, records) for f in needed(kernel.body, kinds))
    functions |= dict.fromkeys(map(_functor_source, passed(kinds)))
    entry = (
        f'extern "C" __global__ void {kernel.body.__name__}({", ".join(parameters)}) {{\n'
        f"  for (long long index = first_index(); index < count; index += index_step()) {{\n"
        f"    {_c_name(kernel.body)}({', '.join(['index', *arguments])});\n"
        f"    finish_index();\n  }}\n}}\n"
    )
    primitives = Path(__file__).with_name("primitives.cu").read_text()
    scope = f"#define SCOPE_{kernel.scope.name}"
    return "\n".join([scope, primitives, *map(_record_source, records), *functions, entry])


def _argument(kind: Kind, parameters: list[str], records: dict[Any, None]) -> str:
    if isinstance(kind, FunctionType):
        return f"Call_{_c_name(kind)}{{}}"
    if isinstance(kind, tuple):
        if kind[0] is Fixed:
            return f"Fixed<{kind[1]}>{{}}"
        records[kind[0]] = None
        fields = [_argument(field, parameters, records) for field in kind[1:]]
        return f"{_c_name(kind[0])}{{{', '.join(fields)}}}"
    name = f"a{len(parameters)}"
    c_type = {int: "long long", float: "double"}.get(kind) or C_TYPES[kind] + "*"
    parameters.append(f"{c_type} {name}")
    return name


def _c_name(value: Any) -> str:
    if value in CUDA_FILES:
        return value.__name__
    return f"{value.__module__.rpartition('.')[2]}_{value.__name__}"


def _template(count: int) -> str:
    return f"template <{', '.join(f'class T{i}' for i in range(count))}>" if count else ""


def _record_source(record: Any) -> str:
    name, head = _c_name(record), _template(len(record._fields))
    members = " ".join(f"T{i} {field}_;" for i, field in enumerate(record._fields))
    kinds = ", ".join(f"T{i}" for i in range(len(record._fields)))
    return f"{head} struct {name} {{ {members} }};\n{head} {name}({kinds}) -> {name}<{kinds}>;"


def _functor_source(function: FunctionType) -> str:
    name = _c_name(function)
    call = f"INLINE auto operator()(T... values) const {{ return {name}(values...); }}"
    return f"struct Call_{name} {{ template <class... T> {call} }};"


def _function_source(function: FunctionType, records: dict[Any, None]) -> str:
    if function in CUDA_FILES:
        return Path(inspect.getfile(function)).with_name(CUDA_FILES[function]).read_text()
    return _Translator(function, records).translate()


class _Translator:
    """One function. Locals get a trailing underscore, so that none is a C++ keyword."""

    def __init__(self, function: FunctionType, records: dict[Any, None]) -> None:
        self.function, self.records = function, records
        self.scopes: list[set[str]] = []

    def translate(self) -> str:
        tree = ast.parse(textwrap.dedent(inspect.getsource(self.function))).body[0]
        assert isinstance(tree, ast.FunctionDef)
        names = [parameter.arg for parameter in tree.args.args]
        parameters = ", ".join(f"T{i} {name}_" for i, name in enumerate(names))
        qualifier = "INLINE" if ELEMENTS[self.function] else "__device__"
        qualifier += " __noinline__" * (self.function in NEVER_INLINED)
        statements = tree.body[1:] if ast.get_docstring(tree) else tree.body
        head = f"{_template(len(names))} {qualifier} auto {_c_name(self.function)}({parameters})"
        return f"{head} {self.block(statements, *names)}"

    def reject(self, node: Any, reason: str = "is not supported") -> NoReturn:
        line = self.function.__code__.co_firstlineno + node.lineno - 1
        text = ast.unparse(node).splitlines()[0]
        raise TranslationError(f"{self.function.__name__}, line {line}: `{text}` {reason}")

    def block(self, statements: list[ast.stmt], *declared: str) -> str:
        self.scopes.append(set(declared))
        lines = "\n".join(map(self.statement, statements))
        self.scopes.pop()
        return "{\n" + textwrap.indent(lines, "  ") + "\n}"

    def is_declared(self, name: str) -> bool:
        return any(name in scope for scope in self.scopes)

    def statement(self, node: ast.stmt) -> str:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for position, later in enumerate(values):
                    written = {ast.unparse(target) for target in targets[:position]}
                    if any(ast.unparse(part) in written for part in ast.walk(later)):
                        self.reject(node, "reads what it has assigned")
                pairs = zip(targets, values, strict=True)
                return " ".join(self.assignment(target, value) for target, value in pairs)
            case ast.Assign([target], value):
                return self.assignment(target, value)
            case ast.AugAssign(target, operation, value):
                return self.assignment(
                    target, ast.BinOp(target, operation, value, lineno=node.lineno)
                )
            case ast.If(test, body, otherwise):
                tail = f" else {self.block(otherwise)}" if otherwise else ""
                return f"if ({self.expression(test)}) {self.block(body)}{tail}"
            case ast.While(test, body, []):
                return f"while ({self.expression(test)}) {self.block(body)}"
            case ast.For(ast.Name(name), ast.Call() as call, body, []):
                return f"for ({self.loop(f'{name}_', call)}) {self.block(body, name)}"
            case ast.Return(value):
                return f"return {self.expression(value) if value else ''};"
            case ast.Expr(ast.Call() as call):
                return f"{self.expression(call)};"
            case ast.Break() | ast.Continue():
                return f"{ast.unparse(node)};"
        self.reject(node)

    def assignment(self, target: ast.expr, value: ast.expr) -> str:
        text = self.expression(value)
        match target:
            case ast.Subscript(pointer, index):
                return f"put({self.expression(pointer)}, {self.expression(index)}, {text});"
            case ast.Name(name) if self.is_declared(name):
                return f"assign({name}_, {text});"
            case ast.Name(name):
                self.scopes[-1].add(name)
                if isinstance(value, ast.Call) and text.startswith("local("):
                    return f"auto {name}_room = {text}; auto {name}_ = {name}_room.items;"
                return f"auto {name}_ = {text};"
        self.reject(target)

    def loop(self, name: str, call: ast.Call) -> str:
        bounds, iterator = [self.expression(a) for a in call.args], self.resolve(call.func)
        if iterator is spread:
            start, stop, step = "warp_rank()", bounds[0], "warp_count()"
        elif iterator is range and len(bounds) <= 2:
            start, stop, step = ["0", *bounds][-2], bounds[-1], "1"
        else:
            self.reject(call)
        return (
            f"long long {name} = {start}, {name}end = {stop}; {name} < {name}end; {name} += {step}"
        )

    def expression(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value):
                return self.constant(node, value)
            case ast.Name(name) if self.is_declared(name):
                return f"{name}_"
            case ast.Name() | ast.Attribute() if self.is_global(node):
                return self.constant(node, self.resolve(node))
            case ast.Name():
                self.reject(node, "must first be assigned in the outermost block that uses it")
            case ast.Attribute(record, field):
                return f"{self.expression(record)}.{field}_"
            case ast.Subscript(pointer, index):
                return f"get({self.expression(pointer)}, {self.expression(index)})"
            case ast.UnaryOp(sign, operand) if type(sign) in _PREFIX:
                return f"({_PREFIX[type(sign)]}{self.expression(operand)})"
            case ast.BinOp(left, division, right) if type(division) in _CALLED:
                return (
                    f"{_CALLED[type(division)]}({self.expression(left)}, {self.expression(right)})"
                )
            case ast.BinOp(left, symbol, right) if type(symbol) in _INFIX:
                return self.infix(symbol, [left, right])
            case ast.Compare(left, [relation], [right]) if type(relation) in _INFIX:
                return self.infix(relation, [left, right])
            case ast.BoolOp(connective, operands):
                return self.infix(connective, operands)
            case ast.IfExp(test, chosen, otherwise):
                return "({} ? {} : {})".format(*map(self.expression, (test, chosen, otherwise)))
            case ast.Call(function, arguments, []) if not self.is_global(function):
                return f"{self.expression(function)}({', '.join(map(self.expression, arguments))})"
            case ast.Call(function, arguments, []):
                return self.call(node, self.resolve(function), arguments)
        self.reject(node)

    def infix(self, symbol: ast.AST, operands: list[ast.expr]) -> str:
        return "(" + f" {_INFIX[type(symbol)]} ".join(map(self.expression, operands)) + ")"

    def call(self, node: ast.expr, callee: Any, arguments: list[ast.expr]) -> str:
        listed = ", ".join(map(self.expression, arguments))
        if hasattr(callee, "_fields"):
            self.records[callee] = None
            return f"{_c_name(callee)}{{{listed}}}"
        if callee in ELEMENTS:
            return f"{_c_name(callee)}({listed})"
        if callee in PRIMITIVES:
            return f"{callee.__name__}({listed})"
        if callee in _LIBRARY:
            return f"({_LIBRARY[callee]}({listed}))"
        self.reject(node, "calls something that is not an element function")

    def constant(self, node: ast.expr, value: Any) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, Fixed):
            return f"Fixed<{value}>{{}}"
        if isinstance(value, int):
            return f"({value}LL)"
        if isinstance(value, float) and not math.isinf(value):
            return "not_a_number()" if math.isnan(value) else f"({value!r})"
        if isinstance(value, type) and issubclass(value, np.number):
            return f"Type<{C_TYPES[np.dtype(value).name]}>{{}}"
        self.reject(node)

    def is_global(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id not in self.function.__code__.co_varnames

    def resolve(self, node: ast.expr) -> Any:
        if not self.is_global(node):
            self.reject(node)
        if isinstance(node, ast.Attribute):
            return getattr(self.resolve(node.value), node.attr)
        return {**vars(builtins), **self.function.__globals__}[ast.unparse(node)]
