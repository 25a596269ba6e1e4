"""The function that Python calls: it takes the arguments out of their objects, and shares the work.

It uses only the stable part of Python's C interface.
"""

from typing import Any

from ..language.markers import Kernel
from ..language.signature import Kind
from .builder import Builder, Program
from .lowering import call_element
from .threads import PAUSED
from .types import FLOAT, INT, Number, PointerTo, Static, TupleOf, Value, literal, static, type_of

_POLLS = 80_000  # of a few nanoseconds each
_OBJECT = PointerTo(Number("uint8"))

# The caller's reference keeps the array alive, so the buffer can be let go at once.
_ADDRESS = """
declare i32 @PyObject_GetBuffer(ptr, ptr, i32)
declare void @PyBuffer_Release(ptr)
define internal ptr @{name}(ptr %array) noinline {{
  %view = alloca [16 x ptr]
  %status = call i32 @PyObject_GetBuffer(ptr %array, ptr %view, i32 0)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %none, label %found
found:
  %address = load ptr, ptr %view
  call void @PyBuffer_Release(ptr %view)
  ret ptr %address
none:
  ret ptr null
}}"""

# Each thread takes indices until none is left. Waking one takes as long as a short kernel, so
# each then polls for a moment: the caller for the helpers to finish, and a helper for the next
# launch, which also means a free GIL.
_ENTRY = """
declare ptr @PyErr_Occurred()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
define i64 @{name}(ptr %arguments, ptr %taken, ptr %launches, i64 %leads) nounwind {{
{unpacking}
unpacked:
  %error = call ptr @PyErr_Occurred()
  %sound = icmp eq ptr %error, null
  br i1 %sound, label %begin, label %refuse
refuse:
  ret i64 0
begin:
  %thread = call ptr @PyEval_SaveThread()
  %done = getelementptr i64, ptr %taken, i64 1
  %count.at = getelementptr i64, ptr %taken, i64 2
  %count = load i64, ptr %count.at
  %grain.at = getelementptr i64, ptr %taken, i64 3
  %grain = load i64, ptr %grain.at
  %turn.at = getelementptr i64, ptr %taken, i64 4
  %turn = load i64, ptr %turn.at
  %is.leader = icmp ne i64 %leads, 0
  %launch = atomicrmw add ptr %launches, i64 %leads acq_rel
  br label %claim
claim:
  %own = phi i64 [0, %begin], [%own.next, %report]
  %start = atomicrmw add ptr %taken, i64 %grain acq_rel
  %is.left = icmp slt i64 %start, %count
  %end = add i64 %start, %grain
  %stop = call i64 @llvm.smin.i64(i64 %end, i64 %count)
  br i1 %is.left, label %work, label %poll
work:
  %index = phi i64 [%start, %claim], [%next, %worked]
  br label %b2
worked:
  %next = add nsw i64 %index, 1
  %is.more = icmp slt i64 %next, %stop
  br i1 %is.more, label %work, label %report
report:
  %amount = sub i64 %stop, %start
  %before = atomicrmw add ptr %done, i64 %amount acq_rel
  %own.next = add i64 %own, %amount
  %is.long = icmp sgt i64 %own.next, %turn
  %pauses = and i1 %is.long, %is.leader
  br i1 %pauses, label %leave, label %claim
poll:
  %polls = phi i64 [0, %claim], [%polls.next, %poll]
  %polls.next = add i64 %polls, 1
  %watched = select i1 %is.leader, ptr %done, ptr %launches
  %latest = atomicrmw add ptr %watched, i64 0 acq_rel
  %is.done = icmp eq i64 %latest, %count
  %is.new = icmp ne i64 %latest, %launch
  %is.over = select i1 %is.leader, i1 %is.done, i1 %is.new
  %is.late = icmp sgt i64 %polls, {polls}
  %gives.up = or i1 %is.over, %is.late
  %outcome = zext i1 %is.done to i64
  br i1 %gives.up, label %leave, label %poll
leave:
  %result = phi i64 [{paused}, %report], [%outcome, %poll]
  call void @PyEval_RestoreThread(ptr %thread)
  ret i64 %result
}}"""


def lower(kernel: Kernel, kinds: tuple[Kind, ...], features: str) -> Program:
    """The last of its routines is the entry point."""
    program = Program(features)
    out, whole = Builder(program), TupleOf(tuple, tuple(map(type_of, kinds)))
    arguments = _unpacked(out, whole, Value(_OBJECT, "%arguments")).code
    out.do("br label %unpacked")
    out.block = out.new_block()
    call_element(out, kernel.body, [Value(INT, "%index"), *arguments])
    out.do("br label %worked")
    name = program.named(kernel.body, text := out.text())
    program.definitions[name] = _ENTRY.format(
        name=name, unpacking=text, polls=_POLLS, paused=PAUSED
    )
    program.routines[name] = ""
    return program


def _unpacked(out: Builder, kind: Any, given: Value) -> Value:
    if kind == INT:
        return out.call("PyLong_AsLongLong", INT, given)
    if kind == FLOAT:
        return out.call("PyFloat_AsDouble", FLOAT, given)
    if isinstance(kind, PointerTo):
        return out.helper("address", _ADDRESS, kind, given)
    fields = [
        static(field.value)
        if isinstance(field, Static)
        else _unpacked(out, field, out.call("PyTuple_GetItem", _OBJECT, given, literal(place)))
        for place, field in enumerate(kind.fields)
    ]
    return Value(kind, fields)
