"""Quicker ways to decode an ordinary JPEG or PNG, which batches spend most of their time on.

Both decoders pass over damage in silence, so each comes with a check for it.
"""

import contextlib
import io
import os
import threading
from collections.abc import Callable, Generator
from pathlib import Path

import numpy as np
from PIL import Image, JpegImagePlugin

from ...windows import Window

MOST_PIXELS = 52_000_000  # A larger picture is streamed, to keep within the memory budget.
_BASELINE, _RESTARTS, _SCAN, _END = 0xC0, 0xDD, 0xDA, b"\xff\xd9"
_LOOKAHEAD = b"\x55" * 8  # libjpeg reads this far ahead, and would wait for more
_UNLIKELY = 3, 251, 5


def is_whole_png(path: Path) -> bool:
    """Whether its chunks lead to the last. The inflater checks what is in them."""
    with contextlib.suppress(OSError), path.open("rb", buffering=0) as file:
        file.seek(8)
        while len(head := file.read(8)) == 8 and head[4:].isalpha():
            if head[4:] == b"IEND":
                return True
            file.seek(int.from_bytes(head[:4]) + 4, os.SEEK_CUR)
    return False


def is_plain_jpeg(path: Path) -> bool:
    """Whether it is grey or colour in one unbroken scan, so that damage shows at its end."""
    components = 0
    with path.open("rb") as file:
        file.seek(2)
        while len(head := file.read(4)) == 4 and head[0] == 0xFF:
            if (length := int.from_bytes(head[2:]) - 2) < 1:
                break
            body = file.read(length).ljust(6, b"\0")
            if head[1] == _BASELINE:
                components = body[5]
            elif head[1] == _RESTARTS and any(body):
                break
            elif head[1] == _SCAN:
                file.seek(-2, os.SEEK_END)
                return components == body[0] and components in (1, 3) and file.read() == _END
    return False


class _WatchedJpeg(JpegImagePlugin.JpegImageFile):
    """Damage makes the pixels run out before the data, or the data before the pixels."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.is_sound = False
        self._pieces = self._feed(data)
        # It decodes into an array, since Pillow's own ways out copy the pixels twice more.
        mode, depth = ("L", 1) if self.mode == "L" else ("RGBX", 4)
        self.pixels = np.empty((self.height, self.width, depth), np.uint8)
        self.im = Image.frombuffer(mode, self.size, self.pixels, "raw", mode, 0, 1).im

    def load_read(self, read_bytes: int) -> bytes:
        return next(self._pieces, b"")

    def load_end(self) -> None:
        self._pieces.close()  # It refers to the picture, which would wait for the collector.

    def _feed(self, data: bytes) -> Generator[bytes, None, None]:
        last = self.pixels[-1, -1, :3]
        last[:] = mark = _UNLIKELY[: len(last)]
        yield data[:-3]
        # Pillow may stop asking as soon as it has the last pixel.
        self.is_sound = np.array_equal(last, mark)
        yield data[-3:-2] + _LOOKAHEAD
        self.is_sound &= not np.array_equal(last, mark)
        yield _END


class QuickJpeg:
    """Pillow's libjpeg uses SIMD, but decodes only whole pictures."""

    def __init__(self, path: Path, verify: Callable[[], object]) -> None:
        self._path, self._verify = path, verify
        self._kept: np.ndarray | None = None
        self._lock = threading.Lock()

    def read(self, numbers: list[int], window: Window, out: np.ndarray) -> None:
        with self._lock:
            pixels = self._decode() if self._kept is None else self._kept
            if window.shape != pixels.shape[:2]:
                self._kept = pixels
        for target, number in zip(out, numbers, strict=True):
            target[...] = pixels[*window.slices, number - 1]

    def _decode(self) -> np.ndarray:
        try:
            picture = _WatchedJpeg(self._path.read_bytes())
        except SyntaxError as error:
            raise ValueError(str(error)) from None
        picture.load()
        if not picture.is_sound:
            self._verify()
        return picture.pixels
