"""The function that each thread calls: it reads the arguments from a frame, and takes work."""

import itertools
from typing import Any

from ..language.markers import Kernel
from ..language.signature import Kind
from .builder import Builder, Program
from .frames import ARGUMENTS, COUNT, DONE, GRAIN, TAKEN, TURN
from .lowering import call_element
from .threads import PAUSED
from .types import INT, PointerTo, Value, assembled, type_of

_POLLS = 80_000  # of a few nanoseconds each

# Each thread takes indices until none is left. Waking one takes as long as a short kernel, so
# each then polls for a moment: the caller for the helpers to finish, and a helper for the next
# launch, which also means a free GIL.
_ENTRY = f"""
define i64 @NAME(ptr %frame, ptr %launches, i64 %leads) nounwind {{
BLOCKS
begin:
  %taken = getelementptr i64, ptr %frame, i64 {TAKEN}
  %done = getelementptr i64, ptr %frame, i64 {DONE}
  %count.at = getelementptr i64, ptr %frame, i64 {COUNT}
  %count = load i64, ptr %count.at
  %grain.at = getelementptr i64, ptr %frame, i64 {GRAIN}
  %grain = load i64, ptr %grain.at
  %turn.at = getelementptr i64, ptr %frame, i64 {TURN}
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
  %is.late = icmp sgt i64 %polls, {_POLLS}
  %gives.up = or i1 %is.over, %is.late
  %outcome = zext i1 %is.done to i64
  br i1 %gives.up, label %leave, label %poll
leave:
  %result = phi i64 [{PAUSED}, %report], [%outcome, %poll]
  ret i64 %result
}}"""


def lower(kernel: Kernel, kinds: tuple[Kind, ...], features: str) -> Program:
    """The last of its routines is the entry point."""
    program, words = Program(features), itertools.count(ARGUMENTS)
    out = Builder(program)

    def read(leaf: Any) -> Value:
        word = out.make(PointerTo(INT), f"getelementptr i64, ptr %frame, i64 {next(words)}")
        return out.make(leaf, f"load {leaf.llvm}, {word}")

    arguments = [assembled(type_of(kind), read) for kind in kinds]
    out.do("br label %begin")
    out.block = out.new_block()
    call_element(out, kernel.body, [Value(INT, "%index"), *arguments])
    out.do("br label %worked")
    name = program.named(kernel.body, blocks := out.text())
    program.definitions[name] = _ENTRY.replace("NAME", name).replace("BLOCKS", blocks)
    program.routines[name] = ""
    return program
