"""What a real card would leave unordered: streams against each other, and against the host.

The stand-in does everything at once, so it keeps a clock, and raises where only luck would help.
"""

import collections
import itertools
import weakref

import numpy as np

independent = set()  # streams that do not wait for the default one, nor it for them
_clock = itertools.count(1)
_finished = {}  # for each stream, when the host last waited for it
_awaited = collections.defaultdict(dict)  # for each stream, how far it has waited for each other
_uploads = collections.defaultdict(list)  # for each stream: pinned sources, and what they held
_pinned = weakref.WeakValueDictionary()


class OrderError(RuntimeError):
    pass


class Pinned(bytearray):
    def __init__(self, size):
        super().__init__(size)
        _pinned[np.frombuffer(self, np.uint8).ctypes.data] = self


def is_pinned(address):
    return any(0 <= address - start < len(one) for start, one in list(_pinned.items()))


def now(stream):
    return stream, next(_clock)


def record(stream):
    return _awaited[stream] | dict([now(stream)])


def wait(stream, event):
    for other, time in event.items():
        _awaited[stream][other] = max(time, _awaited[stream].get(other, 0))


def finish(stream):
    for other, time in record(stream).items():
        _finished[other] = max(time, _finished.get(other, 0))
    for source, held in _uploads.pop(stream, []):
        if source.tobytes() != held:
            raise OrderError("pinned memory changed while the card was still reading it")


def begin_upload(source, stream):
    if source.size and is_pinned(source.ctypes.data):
        _uploads[stream].append((source, source.tobytes()))


def check_ready(made, stream):
    maker, time = made
    is_implied = 0 in (maker, stream) and not independent & {maker, stream}
    known = max(_finished.get(maker, 0), _awaited[stream].get(maker, 0))
    if maker != stream and not is_implied and known < time:
        raise OrderError("a kernel reads an array that another stream may still be writing")
