"""Turns a launch's arguments into a frame of 64-bit words, if they are of the expected kinds.

Python would take longer over this than many kernels do, so it is machine code. It uses only the
stable part of Python's C interface.
"""

import ctypes
from typing import Any

import numpy as np

from ..language.markers import Fixed

# The indices taken and done; their count; how many to take at once, and before the caller pauses.
TAKEN, DONE, COUNT, GRAIN, TURN, ARGUMENTS = range(6)
_WORDS = 128
Frame = ctypes.c_int64 * _WORDS
# (arguments, their pattern, frame) -> whether they match
Fill = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.py_object, ctypes.py_object, ctypes.c_void_p)
_SAME, _INT, _FLOAT, _ARRAY, _TUPLE = range(5)


def pattern_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A tree of (type, rule, what the rule compares with). It holds none of the arrays."""
    words = iter(range(ARGUMENTS, _WORDS))

    def node(value: Any) -> tuple[Any, ...]:
        own = type(value)
        if isinstance(value, tuple) and not hasattr(own, "compiled_in"):
            return own, _TUPLE, tuple(map(node, value))
        if own is Fixed or not isinstance(value, int | float | np.ndarray):
            return own, _SAME, value
        if next(words, None) is None:
            raise TypeError(f"a kernel takes at most {_WORDS - ARGUMENTS} numbers and arrays")
        if isinstance(value, np.ndarray):
            return own, _ARRAY, ("dtype", value.dtype)
        return own, _INT if own is int else _FLOAT, None

    return node(arguments)


# `match` returns the next free word, or null. The caller's reference keeps each array alive.
FILL = f"""
declare ptr @PyObject_Type(ptr)
declare void @Py_DecRef(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)
declare i64 @PyTuple_Size(ptr)
declare i64 @PyLong_AsLongLong(ptr)
declare double @PyFloat_AsDouble(ptr)
declare i32 @PyObject_RichCompareBool(ptr, ptr, i32)
declare ptr @PyObject_GetAttr(ptr, ptr)
declare i32 @PyObject_GetBuffer(ptr, ptr, i32)
declare void @PyBuffer_Release(ptr)

define zeroext i1 @fill_frame(ptr %arguments, ptr %pattern, ptr %frame) {{
  %first = getelementptr i64, ptr %frame, i64 {ARGUMENTS}
  %end = call ptr @match(ptr %arguments, ptr %pattern, ptr %first)
  %matches = icmp ne ptr %end, null
  ret i1 %matches
}}

define internal ptr @match(ptr %value, ptr %node, ptr %word) {{
  %view = alloca [16 x ptr]
  %next = getelementptr i64, ptr %word, i64 1
  %type = call ptr @PyObject_Type(ptr %value)
  call void @Py_DecRef(ptr %type)
  %wanted = call ptr @PyTuple_GetItem(ptr %node, i64 0)
  %rule.object = call ptr @PyTuple_GetItem(ptr %node, i64 1)
  %rule = call i64 @PyLong_AsLongLong(ptr %rule.object)
  %model = call ptr @PyTuple_GetItem(ptr %node, i64 2)
  %is.type = icmp eq ptr %type, %wanted
  br i1 %is.type, label %by.rule, label %differs
by.rule:
  switch i64 %rule, label %same [
    i64 {_INT}, label %int  i64 {_FLOAT}, label %float
    i64 {_ARRAY}, label %array  i64 {_TUPLE}, label %tuple
  ]
same:
  %equality = call i32 @PyObject_RichCompareBool(ptr %value, ptr %model, i32 2)
  %is.same = icmp eq i32 %equality, 1
  %unmoved = select i1 %is.same, ptr %word, ptr null
  ret ptr %unmoved
int:
  %whole = call i64 @PyLong_AsLongLong(ptr %value)
  store i64 %whole, ptr %word
  ret ptr %next
float:
  %real = call double @PyFloat_AsDouble(ptr %value)
  store double %real, ptr %word
  ret ptr %next
array:
  %name = call ptr @PyTuple_GetItem(ptr %model, i64 0)
  %dtype.wanted = call ptr @PyTuple_GetItem(ptr %model, i64 1)
  %dtype = call ptr @PyObject_GetAttr(ptr %value, ptr %name)
  call void @Py_DecRef(ptr %dtype)
  %is.dtype = icmp eq ptr %dtype, %dtype.wanted
  br i1 %is.dtype, label %buffer, label %differs
buffer:
  %status = call i32 @PyObject_GetBuffer(ptr %value, ptr %view, i32 0)
  %is.contiguous = icmp eq i32 %status, 0
  br i1 %is.contiguous, label %address, label %differs
address:
  %start = load ptr, ptr %view
  store ptr %start, ptr %word
  call void @PyBuffer_Release(ptr %view)
  ret ptr %next
tuple:
  %size = call i64 @PyTuple_Size(ptr %value)
  %size.wanted = call i64 @PyTuple_Size(ptr %model)
  %is.size = icmp eq i64 %size, %size.wanted
  br i1 %is.size, label %each, label %differs
each:
  %place = phi i64 [0, %tuple], [%place.next, %item]
  %free = phi ptr [%word, %tuple], [%after, %item]
  %is.more = icmp slt i64 %place, %size
  br i1 %is.more, label %item, label %done
item:
  %part = call ptr @PyTuple_GetItem(ptr %value, i64 %place)
  %part.node = call ptr @PyTuple_GetItem(ptr %model, i64 %place)
  %after = call ptr @match(ptr %part, ptr %part.node, ptr %free)
  %place.next = add i64 %place, 1
  %is.match = icmp ne ptr %after, null
  br i1 %is.match, label %each, label %differs
done:
  ret ptr %free
differs:
  ret ptr null
}}"""
