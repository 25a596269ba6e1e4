"""A job's output folder, kept so that the job can be killed at any moment.

Only the job's own process changes it, always in this order: set an item's old files aside, append
its line to the report, move its new files in. So every output is whole and has a line that claims
it, and a line whose files are missing is seen to be false. If a redo fails, the old files stay,
and its line holds theirs as `previous`.
"""

import contextlib
import filecmp
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

from ..errors import FileError
from ..io.names import sidecars_of
from ..io.outputs import DRAFT_PREFIX, staged
from ..options import spelled
from .attempt import Outcome, lacks_room
from .items import OUTPUTS, SUMMARY, folded
from .page import is_page
from .report import DONE, FAILED, OUTDATED, Record, is_report, line_of, read_records
from .summary import is_summary

REPORT, PAGE = "report.jsonl", "report.html"


class OutputFolder:
    def __init__(
        self, path: Path, command: str, is_input: Callable[[str | Path], bool], overwrite: bool
    ) -> None:
        self.path, self.is_input, self.overwrite = path, is_input, overwrite
        self.records: dict[str, Record] = {}  # by folded name
        self._root = os.path.join(os.path.abspath(path), "")
        self._made: set[str] = set()
        self._resumes = (path / REPORT).exists()
        for name, is_ours in ((REPORT, is_report), (PAGE, is_page), (SUMMARY, is_summary)):
            file = path / name
            if not overwrite and file.exists() and not is_ours(file.read_bytes()):
                raise FileError(
                    f"{file} is not a batch's; pass {spelled('overwrite', True)} to replace it"
                )
        self.load()
        others = {record["command"] for record in self.records.values()} - {command}
        if others and not overwrite:
            raise FileError(
                f"{path} holds the outputs of batch {others.pop()}; choose another folder, or pass "
                f"{spelled('overwrite', True)} to replace them"
            )

    def load(self) -> None:
        with contextlib.suppress(FileNotFoundError), open(self.path / REPORT, "rb") as lines:
            self.records = read_records(self.path / REPORT, lines)

    def take_stock(self, fingerprints: Mapping[str, str]) -> None:
        """Mark as done only what has its fingerprint, by folded name, and all of its files."""
        for key, record in list(self.records.items()):
            if record.get("fingerprint", "") != fingerprints.get(key):
                record = self.records[key] = record.get("previous", record)
            current = record.get("fingerprint", "") == fingerprints.get(key)
            sizes = {name: self._size(name) for name in record["sizes"]}
            if current and record["status"] == FAILED:
                continue
            if any(size is not None for size in sizes.values()):
                record["status"] = DONE if current and sizes == record["sizes"] else OUTDATED
            else:
                del self.records[key]

    def _size(self, name: str) -> int | None:
        try:
            return os.stat(self._root + name).st_size
        except OSError:
            return None

    def clear_debris(self) -> None:
        for debris in self.path.glob(f"{DRAFT_PREFIX}*"):
            shutil.rmtree(debris, ignore_errors=True)

    def write(self, name: str, parts: Iterable[bytes]) -> None:
        target = self.path / name
        if self.is_input(target):
            raise FileError(f"cannot write {target}: it is one of the inputs")
        with staged([target], overwrite=True) as drafts, open(drafts[target], "wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())  # A power cut must not cost the record of a night's work.

    def commit(
        self, record: Record, suffixes: Mapping[str, str], outcome: Outcome, report: BinaryIO
    ) -> Record:
        """Put an outcome in place of whatever the item had, and return its line."""
        key, error = folded(record["name"]), outcome.error
        old = self.records.get(key, record)
        old = old.get("previous", old)
        if not error:
            try:
                record = self._replace(old, record, suffixes, outcome, report)
            except OSError as cause:
                if lacks_room(cause):
                    raise
                error = f"cannot write its outputs: {cause.strerror}" if cause.errno else str(cause)
        if error:
            record = record | {"error": error} | ({"previous": old} if old["sizes"] else {})
            _append(report, record)
        if outcome.folder:
            try:
                os.rmdir(outcome.folder)
            except OSError:
                shutil.rmtree(outcome.folder, ignore_errors=True)
        self.records[key] = record
        return record

    def _replace(
        self, old: Record, blank: Record, suffixes: Mapping[str, str], outcome: Outcome,
        report: BinaryIO,
    ) -> Record:  # fmt: skip
        """If any step fails, every file goes back to where it was."""
        with contextlib.ExitStack() as undo:

            def move(source: str, target: str) -> None:
                os.replace(source, target)
                undo.callback(os.replace, target, source)

            def set_aside(target: str) -> None:
                if not self.is_input(target) and not os.path.isdir(target):
                    for path in filter(os.path.lexists, [target, *sidecars_of(target)]):
                        move(path, f"{outcome.folder}/{next(numbers)}")

            numbers, record = itertools.count(), dict(blank)
            for name in old["sizes"]:
                set_aside(self._root + name)
            moves = self._make_way(record, suffixes, outcome, set_aside)
            _append(report, record)
            for draft, target in moves:
                move(draft, target)
            undo.pop_all()
        return record

    def _make_way(
        self, record: Record, suffixes: Mapping[str, str], outcome: Outcome,
        set_aside: Callable[[str], None],
    ) -> list[tuple[str, str]]:  # fmt: skip
        """Complete the record, and return each draft with its target, which is now free."""
        outputs, sizes, moves, occupied = {}, {}, [], []
        for file, size in outcome.sizes:
            kind = file.partition(".")[0]
            if kind not in suffixes:
                continue
            stem = f"{OUTPUTS[kind].folder}/{record['name']}"
            name = stem + file.removeprefix(kind)  # A sidecar keeps its own ending.
            outputs[kind], sizes[name] = stem + suffixes[kind], size
            draft, target = f"{outcome.folder}/{file}", self._root + name
            moves.append((draft, target))
            if (parent := os.path.dirname(target)) not in self._made:
                os.makedirs(parent, exist_ok=True)
                self._made.add(parent)
            if os.path.lexists(target):
                self._check_replaceable(draft, target, name)
                occupied.append(target)
        for target in occupied:
            set_aside(target)
        record |= {"status": DONE, "outputs": outputs, "sizes": sizes, "summary": outcome.summary}
        return moves

    def _check_replaceable(self, draft: str, target: str, name: str) -> None:
        if os.path.isdir(target):
            raise FileError(f"cannot write {name}: it is a folder")
        if self.is_input(target):
            raise FileError(f"cannot write {name}: it is one of the inputs")
        # A power cut can lose the line that claims an output, and with it the output's bytes.
        ours = os.path.isfile(target) and (
            filecmp.cmp(draft, target, shallow=False) or (self._resumes and not self._size(name))
        )
        if not (ours or self.overwrite):
            raise FileError(
                f"{name} exists and is not this job's; pass {spelled('overwrite', True)} to "
                "replace it"
            )


def _append(report: BinaryIO, record: Record) -> None:
    line = line_of(record)
    while line:  # On a full disk, the first write is short and the second raises.
        line = line[report.write(line) :]
