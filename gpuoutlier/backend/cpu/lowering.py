"""Gives a checked function its types, and writes it out for LLVM, once for each set of them."""

import ast
from types import FunctionType
from typing import Any, NamedTuple

from ..language.markers import ELEMENTS, Inlining, KernelError
from ..language.syntax import tree_of
from . import operators
from .builder import LOOP, Block, Builder, Mismatch, Program
from .operators import FUNCTIONS, binary, compare, integer, truth
from .primitives import PRIMITIVES
from .types import (
    BOOL,
    NOTHING,
    Number,
    Static,
    TupleOf,
    Value,
    assembled,
    literal,
)

_BUILT_IN = FUNCTIONS | PRIMITIVES


class _Struct(NamedTuple):
    """A function's result is the leaves of its value."""

    llvm: str

    @classmethod
    def of(cls, kind: Any) -> "_Struct":
        leaves = assembled(kind, Value).leaves()
        return cls(f"{{{', '.join(leaf.type.llvm for leaf in leaves)}}}")


class _Variable(NamedTuple):
    """A local that is assigned again, and so has room on the stack for each leaf."""

    type: Any
    rooms: list[Value]


def specialise(program: Program, function: FunctionType, types: tuple[Any, ...]) -> tuple[str, Any]:
    """Add the function to the program, unless it is there. Returns its symbol and result's type."""
    if (function, types) not in program.specialised:
        program.specialised[function, types] = _Lowering(program, function).define(types)
    return program.specialised[function, types]


def call_element(out: Builder, function: FunctionType, arguments: list[Value]) -> Value:
    symbol, kind = specialise(out.program, function, tuple(one.type for one in arguments))
    leaves = [leaf for one in arguments for leaf in one.leaves()]
    result, places = out.call(symbol, _Struct.of(kind), *leaves), iter(range(1 << 16))
    return assembled(kind, lambda leaf: out.make(leaf, f"extractvalue {result}, {next(places)}"))


class _Lowering:
    def __init__(self, program: Program, function: FunctionType) -> None:
        self.function, self.tree, self.out = function, tree_of(function), Builder(program)
        self.names: dict[str, Value | _Variable] = {}
        self.loops: list[tuple[Block, Block]] = []  # where `continue` and `break` lead
        self.result: Any = None

    def define(self, types: tuple[Any, ...]) -> tuple[str, Any]:
        if len(types) != len(self.tree.parameters):
            raise Mismatch(f"must have {len(self.tree.parameters)} arguments")
        out, program = self.out, self.out.program
        given = [assembled(kind, out.register) for kind in types]
        for name, value in zip(self.tree.parameters, given, strict=True):
            self.declare(name, value)
        if self.block(self.tree.body):
            if self.result not in (None, NOTHING.type):
                raise KernelError(f"{self.function.__name__} may end without returning a value")
            self.give_back(NOTHING)
        parameters = ", ".join(str(leaf) for one in given for leaf in one.leaves())
        body, result = out.text(), _Struct.of(self.result).llvm
        symbol = program.named(self.function, parameters + body)
        head = f"{result} @{symbol}({parameters}) nounwind"
        if ELEMENTS[self.function] is Inlining.ALWAYS:
            head = f"internal {head} alwaysinline"
        else:
            program.routines[symbol] = f"declare {head}"
        program.definitions[symbol] = f"define {head} {{\n{body}\n}}"
        return symbol, self.result

    def block(self, statements: list[ast.stmt], then: Block | None = None) -> bool:
        """Returns whether control reaches the end, from where it goes on to `then`."""
        outer = self.names.copy()
        reaches_end = all(map(self.located, statements))
        self.names = outer
        if reaches_end and then is not None:
            self.out.do(f"br label {then.label}")
        return reaches_end

    def located(self, node: ast.stmt) -> bool:
        try:
            return self.statement(node)
        except Mismatch as error:
            raise KernelError(f"{self.function.__name__}, line {node.lineno}, {error}") from None

    def statement(self, node: ast.stmt) -> bool:
        out = self.out
        match node:
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self.declare(name, self.expression(value))
            case ast.Assign([ast.Name(name)], value):
                self.assign(self.names[name], self.expression(value))
            case ast.Assign([target], value):
                assigned = self.expression(value)
                operators.write(out, self.place(target), assigned)
            case ast.Expr(value):
                self.expression(value)
            case ast.If(test, body, otherwise):
                return self.branch(truth(out, self.expression(test)), body, otherwise)
            case ast.While(test, body):
                self.loop(lambda: truth(out, self.expression(test)), body, lambda: None)
            case ast.For(ast.Name(name), ast.Call(_, bounds), body):
                self.count(name, body, *(integer(out, self.expression(one)) for one in bounds))
            case ast.Return(value):
                self.give_back(self.expression(value) if value else NOTHING)
                return False
            case ast.Continue() | ast.Break():
                out.do(f"br label {self.loops[-1][isinstance(node, ast.Break)].label}")
                return False
        return True

    def declare(self, name: str, value: Value) -> None:
        self.names[name] = self.variable(value) if name in self.tree.reassigned else value

    def variable(self, value: Value) -> _Variable:
        variable = _Variable(value.type, [self.out.room(leaf.type) for leaf in value.leaves()])
        self.assign(variable, value)
        return variable

    def assign(self, variable: Any, value: Value) -> None:
        if value.type != variable.type:
            raise Mismatch(
                f"gives {value.type} to a local of {variable.type}: it must keep its type"
            )
        for room, leaf in zip(variable.rooms, value.leaves(), strict=True):
            self.out.do(f"store {leaf}, {room}")

    def read(self, held: Value | _Variable) -> Value:
        if isinstance(held, Value):
            return held
        rooms, make = iter(held.rooms), self.out.make
        return assembled(held.type, lambda leaf: make(leaf, f"load {leaf.llvm}, {next(rooms)}"))

    def give_back(self, value: Value) -> None:
        if self.result not in (None, value.type):
            raise Mismatch(f"returns {value.type} here and {self.result} elsewhere")
        self.result, packed = value.type, Value(_Struct.of(value.type), "poison")
        for place, leaf in enumerate(value.leaves()):
            packed = self.out.make(packed.type, f"insertvalue {packed}, {leaf}, {place}")
        self.out.do(f"ret {packed}")

    def branch(self, test: Value, body: list[ast.stmt], otherwise: list[ast.stmt]) -> bool:
        if test.known is not None:
            return self.block(body if test.known else otherwise)
        out = self.out
        yes, no, after = out.new_block(), out.new_block(), out.new_block()
        out.do(f"br {test}, label {yes.label}, label {no.label}")
        out.block = yes
        goes_on = self.block(body, after)
        out.block = no
        goes_on |= self.block(otherwise, after)
        out.block = after
        return goes_on

    def loop(self, test: Any, body: list[ast.stmt], advance: Any) -> None:
        out = self.out
        head, inside, again, after = (out.new_block() for _ in range(4))
        out.do(f"br label {head.label}")
        out.block = head
        goes_on = test()
        out.do(f"br {goes_on}, label {inside.label}, label {after.label}")
        out.block = inside
        self.loops.append((again, after))
        self.block(body, again)
        self.loops.pop()
        out.block = again
        advance()
        out.do(f"br label {head.label}, {LOOP}")
        out.block = after

    def count(
        self, name: str, body: list[ast.stmt], start: Value, stop: Value, step: Value
    ) -> None:
        out, counter, outer = self.out, self.variable(start), self.names
        relation = ast.Lt if step.known > 0 else ast.Gt
        self.names = outer | {name: counter}
        self.loop(
            lambda: compare(out, relation, self.read(counter), stop),
            body,
            lambda: self.assign(counter, binary(out, ast.Add, self.read(counter), step)),
        )
        self.names = outer

    def place(self, target: Any) -> Value:
        owner = self.expression(target.value)
        if isinstance(target, ast.Subscript):
            return operators.item_at(self.out, owner, self.expression(target.slice))
        place, is_array = operators.field_at(self.out, owner, target.attr)
        if is_array:
            raise Mismatch(f"assigns to the whole array `{target.attr}`")
        return place

    def expression(self, node: ast.expr) -> Value:
        out = self.out
        match node:
            case ast.Name(name):
                return self.read(self.names[name])
            case ast.Constant(value):
                return literal(value)
            case ast.BinOp(left, operation, right):
                return binary(out, type(operation), self.expression(left), self.expression(right))
            case ast.Attribute(owner, name):
                return self.field(self.expression(owner), name)
            case ast.Subscript():
                return operators.read(out, self.place(node))
            case ast.Call(callee, arguments):
                return self.call(self.expression(callee), list(map(self.expression, arguments)))
            case ast.Compare(left, [relation], [right]):
                return compare(out, type(relation), self.expression(left), self.expression(right))
            case ast.UnaryOp(sign, operand):
                return operators.unary(out, type(sign), self.expression(operand))
            case ast.BoolOp(connective, operands):
                return self.connected(isinstance(connective, ast.Or), *operands)
            case ast.IfExp(test, chosen, otherwise):
                arms = (lambda: self.expression(chosen)), (lambda: self.expression(otherwise))
                return self.choice(truth(out, self.expression(test)), *arms)
        raise AssertionError(node)

    def field(self, owner: Value, name: str) -> Value:
        if isinstance(owner.type, TupleOf) and name in owner.type.named._fields:
            return owner.code[owner.type.named._fields.index(name)]
        place, is_array = operators.field_at(self.out, owner, name)
        return place if is_array else operators.read(self.out, place)

    def choice(self, test: Value, chosen: Any, otherwise: Any) -> Value:
        if test.known is not None:
            return chosen() if test.known else otherwise()
        return self.out.either(test, chosen, otherwise, unite=_united)

    def connected(self, is_or: bool, first: ast.expr, *rest: ast.expr) -> Value:
        value = self.expression(first)
        if value.type != BOOL:
            raise Mismatch("needs comparisons of scalars beside `and` and `or`; for lanes, & and |")
        if not rest:
            return value
        arms = (lambda: literal(is_or)), (lambda: self.connected(is_or, *rest))
        return self.choice(value, *(arms if is_or else arms[::-1]))

    def call(self, callee: Value, arguments: list[Value]) -> Value:
        function: Any = callee.type.value if isinstance(callee.type, Static) else None
        if function in ELEMENTS:
            return call_element(self.out, function, arguments)
        if hasattr(function, "_fields") and len(arguments) == len(function._fields):
            return Value(TupleOf(function, tuple(one.type for one in arguments)), arguments)
        try:
            return _BUILT_IN[function](self.out, *arguments)
        except (KeyError, TypeError, AttributeError):
            raise Mismatch("has a call with the wrong arguments") from None


def _united(first: Value, second: Value) -> Any:
    if first.type == second.type:
        return first.type
    kind = operators.common_type(first, second)
    if any(
        isinstance(one.type, Number) and one.type.count != kind.count for one in (first, second)
    ):
        raise Mismatch("chooses between lanes and a scalar; use `where`")
    return kind
