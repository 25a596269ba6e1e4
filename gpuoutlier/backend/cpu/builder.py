"""Writes LLVM's assembly language, which it parses far faster than Python can build objects."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..language.markers import KernelError
from .types import ITEMS, NOTHING, Number, PointerTo, Value, bits_of, constant

_SYMBOL = re.compile(r"@([\w.]+)")
# Unrolling a loop of unknown length doubles the time to compile, and lanes are wide already.
LOOP = "!llvm.loop !0"
_LOOP_NOTES = '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.unroll.runtime.disable"}'


class Mismatch(KernelError):
    """An operation does not suit its operands. The caller knows on which line."""


@dataclass
class Program:
    """Functions by symbol. Each routine is compiled apart, so that kernels and models share it."""

    features: str  # of the processor
    definitions: dict[str, str] = field(default_factory=dict)
    routines: dict[str, str] = field(default_factory=dict)  # their declarations
    specialised: dict[Any, tuple[str, Any]] = field(default_factory=dict)  # symbol, result's type

    @staticmethod
    def named(function: Any, text: str) -> str:
        """By what it does, so that a type which it ignores costs no second compilation."""
        return f"{function.__name__}.{hashlib.sha256(text.encode()).hexdigest()[:24]}"

    def unit(self, routine: str) -> str:
        """A module of one routine and what it inlines."""
        texts, seen = [self.definitions[routine]], {routine}
        for text in texts:
            for symbol in _SYMBOL.findall(text):
                if symbol not in seen and symbol in self.definitions:
                    seen.add(symbol)
                    texts.append(self.routines.get(symbol) or self.definitions[symbol])
        return "\n".join([*texts, _LOOP_NOTES])


class Block(list[str]):
    label: str


class Builder:
    """The body of one function."""

    def __init__(self, program: Program) -> None:
        self.program, self._numbers = program, itertools.count()
        self._blocks: list[Block] = []
        self._rooms: list[str] = []
        self.block = self.new_block()

    def text(self) -> str:
        self._blocks[0][:0] = self._rooms
        return "\n".join(
            f"{block.label[1:]}:\n  " + "\n  ".join(block or ["unreachable"])
            for block in self._blocks
        )

    def new_block(self) -> Block:
        self._blocks.append(block := Block())
        block.label = f"%b{len(self._blocks)}"
        return block

    def register(self, kind: Any) -> Value:
        return Value(kind, f"%v{next(self._numbers)}")

    def do(self, instruction: str) -> None:
        self.block.append(instruction)

    def make(self, kind: Any, instruction: str) -> Value:
        result = self.register(kind)
        self.block.append(f"{result.code} = {instruction}")
        return result

    def room(self, item: Any, count: int = 1) -> Value:
        result = self.register(PointerTo(item))
        aligned = ", align 64" if getattr(item, "count", 0) else ""
        self._rooms.append(f"{result.code} = alloca [{count} x {item.llvm}]{aligned}")
        return result

    def call(self, name: str, result: Any, *arguments: Value) -> Value:
        """An intrinsic or a helper, which is declared here unless the program has it."""
        returned = result.llvm if result else "void"
        if name not in self.program.definitions:
            types = ", ".join(one.type.llvm for one in arguments)
            self.program.definitions[name] = f"declare {returned} @{name}({types})"
        text = f"call {returned} @{name}({', '.join(map(str, arguments))})"
        if result:
            return self.make(result, text)
        self.do(text)
        return NOTHING

    def helper(
        self, name: str, template: str, result: Any, *arguments: Value, **fill: Any
    ) -> Value:
        """Call a function that the template defines, once for each name."""
        if name not in self.program.definitions:
            self.program.definitions[name] = template.format(name=name, **fill)
        return self.call(name, result, *arguments)

    def either(self, test: Value, *arms: Callable[[], Value], unite: Any = None) -> Value:
        """The value of the first arm if the test holds, else of the second; or `unite`'s type."""
        starts, values, ends = [self.new_block() for _ in arms], [], []
        self.do(f"br {test}, label {starts[0].label}, label {starts[1].label}")
        for self.block, arm in zip(starts, arms, strict=True):
            values.append(arm())
            ends.append(self.block)
        after, kind = self.new_block(), unite(*values) if unite else values[0].type
        for k, self.block in enumerate(ends):
            values[k] = self.convert(values[k], kind)
            self.do(f"br label {after.label}")
        self.block = after
        return self._merged(values, ends)

    def _merged(self, values: list[Value], ends: list[Block]) -> Value:
        first = values[0]
        if isinstance(first.code, list):
            fields = zip(*(one.code for one in values), strict=True)
            return Value(first.type, [self._merged(list(pair), ends) for pair in fields])
        if first.code is None:
            return first
        ways = (f"[{one.code}, {end.label}]" for one, end in zip(values, ends, strict=True))
        return self.make(first.type, f"phi {first.type.llvm} {', '.join(ways)}")

    def shuffle(self, first: Value, places: Iterable[int], second: Value | None = None) -> Value:
        order = [f"i32 {place}" for place in places]
        mask = f"<{len(order)} x i32> <{', '.join(order)}>"
        kind = Number(first.type.dtype, len(order))
        return self.make(kind, f"shufflevector {first}, {second or first}, {mask}")

    def reinterpret(self, value: Value, kind: Number) -> Value:
        return self.make(kind, f"bitcast {value} to {kind.llvm}")

    def convert(self, value: Value, target: Any) -> Value:
        """As C does, and copying a scalar to every lane if need be."""
        source = value.type
        if source == target:
            return value
        if value.known is not None and isinstance(target, Number):
            return constant(value.known, target)
        if not (isinstance(source, Number) and isinstance(target, Number)) or (
            source.count > target.count
        ):
            raise Mismatch(f"has {source} where {target} belongs")
        if source.count < target.count:
            item, vector = self.convert(value, Number(target.dtype)), target.llvm
            first = self.make(target, f"insertelement {vector} poison, {item}, i32 0")
            order = f"<{target.count} x i32> zeroinitializer"
            return self.make(target, f"shufflevector {first}, {vector} poison, {order}")
        if target.dtype == "bool":
            test = "fcmp une" if source.is_float else "icmp ne"
            return self.make(target, f"{test} {value}, zeroinitializer")
        if ITEMS[source.dtype] == ITEMS[target.dtype]:
            return Value(target, value.code)
        result = self.make(target, f"{_conversion(source, target)} {value} to {target.llvm}")
        # A float out of range gives any integer, but must not let the optimiser drop code.
        is_unsure = source.is_float and not target.is_float
        return self.make(target, f"freeze {result}") if is_unsure else result


def _conversion(source: Number, target: Number) -> str:
    widens = bits_of(source.dtype) < bits_of(target.dtype)
    if source.is_float and target.is_float:
        return "fpext" if widens else "fptrunc"
    if source.is_float:
        return "fptosi" if target.is_signed else "fptoui"
    if target.is_float:
        return "sitofp" if source.is_signed else "uitofp"
    return ("sext" if source.is_signed else "zext") if widens else "trunc"
