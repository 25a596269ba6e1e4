"""Turns element functions into CUDA C++ templates over the types of `primitives.cu`."""

import ast
import hashlib
import inspect
import math
import textwrap
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from .. import language as kl
from ..language.markers import CUDA_FILES, ELEMENTS, MATHS, Fixed, Inlining, Kernel
from ..language.signature import Kind, fingerprint, passed, reachable
from ..language.syntax import tree_of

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
_PREFIX = {ast.USub: "-", ast.Not: "!", ast.Invert: "invert"}
_BUILT_IN: dict[Any, str] = {
    min: "lesser", max: "greater", abs: "magnitude", int: "(long long)", float: "(double)",
}  # fmt: skip
_QUALIFIERS = {
    Inlining.ALWAYS: "INLINE",
    Inlining.MAYBE: "__device__",
    Inlining.NEVER: "__device__ __noinline__",
}


def cuda_source(kernel: Kernel, kinds: tuple[Kind, ...], warps: int = 8) -> str:
    """A whole program. Its entry point takes a range of indices, then the arguments' leaves."""
    classes: dict[Any, None] = {}  # named tuples and records' layouts
    parameters = ["long long start", "long long stop"]
    arguments = [_argument(kind, parameters, classes) for kind in kinds]
    needed = dict.fromkeys(f for root in (*passed(kinds), kernel.body) for f in reachable(root))
    functions = dict.fromkeys(_function_source(function, classes) for function in needed)
    functions |= dict.fromkeys(map(_functor_source, passed(kinds)))
    # Eight warps fit whatever their registers, and a bound would only sway the compiler.
    bounds = f"__launch_bounds__({kl.LANES * warps}, 1)" if warps > 8 else ""
    entry = (
        f'extern "C" __global__ void {bounds}\n'
        f"{kernel.body.__name__}({', '.join(parameters)}) {{\n"
        f"  for (long long index = start + first_index(); index < stop; index += index_step()) {{\n"
        f"    {_c_name(kernel.body)}({', '.join(['index', *arguments])});\n"
        f"    finish_index();\n  }}\n}}\n"
    )
    primitives = Path(__file__).with_name("primitives.cu").read_text()
    types = dict.fromkeys(
        _tuple_source(one) if isinstance(one, type) else _record_source(one) for one in classes
    )
    shape = (
        f"#define SCOPE_{kernel.scope.name}\n#define COMPACT {int(kernel.compact)}\n"
        f"#ifndef WARPS\n#define WARPS {warps}\n#endif"
    )
    return "\n".join([shape, primitives, *types, *functions, entry])


def _argument(kind: Kind, parameters: list[str], classes: dict[Any, None]) -> str:
    if isinstance(kind, FunctionType):
        return f"Call_{_c_name(kind)}{{}}"
    if isinstance(kind, np.dtype):
        return _constant(kind, classes)
    if isinstance(kind, tuple):
        if kind[0] is Fixed:
            return _constant(kind[1], classes)
        classes[kind[0]] = None
        fields = [_argument(field, parameters, classes) for field in kind[1:]]
        return f"{_c_name(kind[0])}{{{', '.join(fields)}}}"
    name = f"a{len(parameters)}"
    c_type = {int: "long long", float: "double"}.get(kind) or C_TYPES[kind] + "*"
    parameters.append(f"{c_type} {name}")
    return name


def _c_name(value: Any) -> str:
    """With a digest, because functions from one factory share a name."""
    if value in CUDA_FILES:
        return value.__name__
    digest = hashlib.sha256(fingerprint(value).encode()).hexdigest()[:6]
    return f"{getattr(value, '__name__', 'Record').strip('_<>')}_{digest}"


def _template(count: int) -> str:
    return f"template <{', '.join(f'class T{i}' for i in range(count))}>" if count else ""


def _tuple_source(named: Any) -> str:
    name, head = _c_name(named), _template(len(named._fields))
    members = "".join(
        f"  T{i} f{i}; INLINE const T{i}& {field}_() const {{ return f{i}; }}\n"
        for i, field in enumerate(named._fields)
    )
    kinds = ", ".join(f"T{i}" for i in range(len(named._fields)))
    return f"{head} struct {name} {{\n{members}}};\n{head} {name}({kinds}) -> {name}<{kinds}>;"


def _record_source(layout: Any) -> str:
    """Its fields as methods of a `Record`, which points to it."""
    word = C_TYPES[f"uint{8 * layout.alignment}"]
    lines = [
        f"struct {_c_name(layout)} {{",
        f"  char* bytes; enum {{ SIZE = {layout.itemsize} }}; typedef {word} Word;",
    ]
    for name, (field, offset) in layout.fields.items():
        if field.base.names:
            place = f"Record<{_c_name(field.base)}>{{{{bytes + {offset}}}}}"
        else:
            place = f"({C_TYPES[field.base.name]}*)(bytes + {offset})"
        value = f"{name}_place()" if field.shape else f"get({name}_place(), 0)"
        lines.append(f"  INLINE auto {name}_place() const {{ return {place}; }}")
        lines.append(f"  INLINE auto {name}_() const {{ return {value}; }}")
    return "\n".join([*lines, "};"])


def _functor_source(function: FunctionType) -> str:
    name = _c_name(function)
    call = f"INLINE auto operator()(T... values) const {{ return {name}(values...); }}"
    return f"struct Call_{name} {{ template <class... T> {call} }};"


def _function_source(function: FunctionType, classes: dict[Any, None]) -> str:
    if function in CUDA_FILES:
        return Path(inspect.getfile(function)).with_name(CUDA_FILES[function]).read_text()
    tree = tree_of(function)
    parameters = ", ".join(f"T{i} {name}_" for i, name in enumerate(tree.parameters))
    head = f"{_template(len(tree.parameters))} {_QUALIFIERS[ELEMENTS[function]]} auto"
    return f"{head} {_c_name(function)}({parameters}) {_Translator(classes).block(tree.body)}"


class _Translator:
    """Locals and fields get a trailing underscore, so that none is a C++ keyword."""

    def __init__(self, classes: dict[Any, None]) -> None:
        self.classes = classes

    def block(self, statements: list[ast.stmt]) -> str:
        return "{\n" + textwrap.indent("\n".join(map(self.statement, statements)), "  ") + "\n}"

    def statement(self, node: ast.stmt) -> str:
        text = self.expression
        match node:
            case ast.AnnAssign(ast.Name(name), _, ast.Call(ast.Constant(kl.local)) as room):
                return f"auto {name}_room = {text(room)}; auto {name}_ = {name}_room.items;"
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                return f"auto {name}_ = {text(value)};"
            case ast.Assign([ast.Name(name)], value):
                return f"assign({name}_, {text(value)});"
            case ast.Assign([ast.Subscript(pointer, index)], value):
                return f"put({text(pointer)}, {text(index)}, {text(value)});"
            case ast.Assign([ast.Attribute(record, field)], value):
                return f"put({text(record)}.{field}_place(), 0, {text(value)});"
            case ast.If(test, body, otherwise):
                tail = f" else {self.block(otherwise)}" if otherwise else ""
                return f"if ({text(test)}) {self.block(body)}{tail}"
            case ast.While(test, body):
                return f"while ({text(test)}) {self.block(body)}"
            case ast.For(ast.Name(name), ast.Call(ast.Constant(iterator), bounds), body):
                first, stop, step = map(text, bounds)
                is_plain = iterator is range and not _is_literal(bounds[1])
                unrolling = f"UNROLLING<decltype({name}_stop)>" if is_plain else "0"
                if iterator is kl.spread:
                    first, step = "warp_rank()", "warp_count()"
                more = f"{name}_ {'>' if step.startswith('(-') else '<'} {name}_stop"
                head = f"for (long long {name}_ = {first}; {more}; {name}_ += {step})"
                loop = f"#pragma unroll {unrolling}\n{head} {self.block(body)}"
                return f"{{ auto {name}_stop = {stop};\n{loop} }}"
            case ast.Return(value):
                return f"return {text(value) if value else ''};"
            case ast.Expr(call):
                return f"{text(call)};"
        return f"{ast.unparse(node)};"

    def expression(self, node: ast.expr) -> str:
        text = self.expression
        match node:
            case ast.Constant(value):
                return _constant(value, self.classes)
            case ast.Name(name):
                return f"{name}_"
            case ast.Attribute(owner, field):
                return f"{text(owner)}.{field}_()"
            case ast.Subscript(pointer, index):
                return f"get({text(pointer)}, {text(index)})"
            case ast.UnaryOp(sign, operand):
                return f"({_PREFIX[type(sign)]}({text(operand)}))"
            case ast.BinOp(left, division, right) if type(division) in _CALLED:
                return f"{_CALLED[type(division)]}({text(left)}, {text(right)})"
            case ast.BinOp(left, symbol, right):
                return self.infix(symbol, [left, right])
            case ast.Compare(left, [relation], [right]):
                return self.infix(relation, [left, right])
            case ast.BoolOp(connective, operands):
                return self.infix(connective, operands)
            case ast.IfExp(test, chosen, otherwise):
                return f"({text(test)} ? {text(chosen)} : {text(otherwise)})"
            case ast.Call(ast.Constant(named), arguments):
                return self.call(named, ", ".join(map(text, arguments)))
            case ast.Call(callee, arguments):
                return f"{text(callee)}({', '.join(map(text, arguments))})"
        raise AssertionError(node)

    def infix(self, symbol: ast.AST, operands: list[ast.expr]) -> str:
        return "(" + f" {_INFIX[type(symbol)]} ".join(map(self.expression, operands)) + ")"

    def call(self, callee: Any, listed: str) -> str:
        if hasattr(callee, "_fields"):
            self.classes[callee] = None
            return f"{_c_name(callee)}{{{listed}}}"
        if callee in ELEMENTS:
            return f"{_c_name(callee)}({listed})"
        if callee in MATHS:
            return f"math_{callee.__name__}({listed})"
        return f"({_BUILT_IN.get(callee, callee.__name__)}({listed}))"


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not isinstance(node.value, Fixed)


def _constant(value: Any, classes: dict[Any, None]) -> str:
    match value:
        case bool():
            return str(value).lower()
        case Fixed():
            return f"Fixed<{value}>{{}}"
        case int():
            return f"({value}LL)"
        case float() if math.isfinite(value):
            return f"({float(value)!r})"
        case float():
            return f"__longlong_as_double({np.float64(value).view(np.int64)}LL)"
        case np.dtype():
            for name in value.names or ():
                if value[name].base.names:
                    _constant(value[name].base, classes)
            classes[value] = None
            return f"Type<{_c_name(value)}>{{}}"
    return f"Type<{C_TYPES[np.dtype(value).name]}>{{}}"
