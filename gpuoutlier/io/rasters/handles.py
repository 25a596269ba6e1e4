"""A GDAL dataset serves one thread at a time, so a file has as many as it needs."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ...windows import Window


class Handles:
    def __init__(self, first: Any, open_another: Callable[[], Any]) -> None:
        self._idle = [(Window(0, 0, 0, 0), first)]  # each with what it read last
        self._open_another, self._lock, self._is_closed = open_another, threading.Lock(), False

    @contextlib.contextmanager
    def borrow(self, window: Window) -> Iterator[Any]:
        def distance(entry: tuple[Window, Any]) -> tuple[bool, int, int]:
            # PNG and JPEG start again to go up, and a handle caches the blocks that it read.
            last = entry[0]
            return last.top > window.top, abs(window.top - last.top), abs(window.left - last.left)

        with self._lock:
            if self._is_closed:
                raise RuntimeError("the files have been closed")
            self._idle.sort(key=distance)
            dataset = self._idle.pop(0)[1] if self._idle else None
        dataset = self._open_another() if dataset is None else dataset
        keep = False
        try:
            yield dataset
            keep = True  # After a failure, its cache may hold half a block.
        finally:
            with self._lock:
                if keep and not self._is_closed:
                    self._idle.append((window, dataset))
                else:
                    dataset.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop()[1].close()
