"""The report: one JSON line an item. Later releases must read it."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import FileError
from ..version import __version__
from .items import OUTPUTS, folded

FORMAT, VERSION = "gpuoutlier-batch", 1
DONE, FAILED, OUTDATED = "done", "failed", "outdated"
Record = dict[str, Any]

_START = f'{{"format": "{FORMAT}"'.encode()
_TYPES = {
    "command": str,
    "name": str,
    "status": str,
    "inputs": dict,
    "outputs": dict,
    "sizes": dict,
}
_OUTPUT_PATH = re.compile(f"({'|'.join(kind.folder for kind in OUTPUTS.values())})/")
_encode = json.JSONEncoder(allow_nan=False).encode


def record_of(
    command: str, name: str, inputs: dict[str, Any], options: dict[str, Any], fingerprint: str
) -> Record:
    """An item that has no result yet."""
    return {
        "format": FORMAT, "version": VERSION, "release": __version__, "command": command,
        "name": name, "status": FAILED, "error": None, "inputs": inputs, "options": options,
        "fingerprint": fingerprint, "outputs": {}, "sizes": {}, "summary": None,
    }  # fmt: skip


def line_of(record: Record) -> bytes:
    try:
        text = _encode(record)
    except ValueError:  # JSON has no NaN or infinity.
        text = _encode(json.loads(json.dumps(record), parse_constant=lambda _: None))
    return text.encode() + b"\n"


def is_report(data: bytes) -> bool:
    """Even its first line may be torn, and a power cut may leave zeros."""
    return FORMAT.encode() in data or _START.startswith(data.strip(b"\0\n"))


def read_records(path: Path, lines: Iterable[bytes]) -> dict[str, Record]:
    """The last sound line for each name, by the folded name. Torn lines are passed over."""
    records = {}
    for line in lines:
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            continue
        if record.get("version") != VERSION:
            raise FileError(
                f"{path} is in version {record.get('version')} of the report's format, and this "
                f"release reads version {VERSION}; upgrade gpuoutlier, or choose another folder"
            )
        if _is_sound(record):
            records[folded(record["name"])] = record
    return records


def _is_sound(record: Record) -> bool:
    """A redo deletes the files that a record lists, so they must lie among the outputs."""
    return (
        isinstance(record, dict)
        and all(isinstance(record.get(key), kind) for key, kind in _TYPES.items())
        and ("previous" not in record or _is_sound(record["previous"]))
        and (record["status"] == FAILED or isinstance(record.get("summary"), dict))
        and all(
            _OUTPUT_PATH.match(path) and ".." not in re.split(r"[/\\]", path)
            for path in record["sizes"]
        )
    )
