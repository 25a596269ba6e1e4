"""Outputs that appear whole or not at all, and replace nothing unasked."""

import contextlib
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..errors import FileError
from ..options import spelled
from .names import sidecars_of

DRAFT_PREFIX = ".gpuoutlier-"  # of a folder that holds unfinished outputs


def check_suffix(path: Path, what: str, allowed: Collection[str]) -> None:
    if path.suffix.lower() not in allowed:
        raise FileError(f"cannot write {what} to {path}: the name must end in {', '.join(allowed)}")


@contextlib.contextmanager
def staged(
    targets: Sequence[Path], *, inputs: Sequence[Path] = (), overwrite: bool
) -> Iterator[dict[Path, Path]]:
    """Give each target a path to write to, and move all into place if nothing fails."""
    if targets and all(map(_is_draft, targets)):
        yield {target: target for target in targets}  # Whoever made the folder will move them.
        return
    _check(targets, inputs, overwrite)
    with contextlib.ExitStack() as cleanup:
        drafts = {}
        for target in targets:
            with _explained(target):
                folder = tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent)
            drafts[target] = Path(cleanup.enter_context(folder), target.name)
        yield drafts
        _check(targets, inputs, overwrite)
        for target, draft in drafts.items():
            with _explained(target):
                for stale in sidecars_of(target):
                    Path(stale).unlink(missing_ok=True)
                for sidecar in set(draft.parent.iterdir()) - {draft}:
                    sidecar.replace(target.with_name(sidecar.name))
                draft.replace(target)


def _is_draft(target: Path) -> bool:
    in_draft_folder = os.path.basename(os.path.dirname(target)).startswith(DRAFT_PREFIX)
    return in_draft_folder and not os.path.lexists(target)


def _check(targets: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    if len({os.path.normcase(target.resolve()) for target in targets}) < len(targets):
        raise FileError(f"two outputs have the same name: {', '.join(map(str, targets))}")
    for target in targets:
        if target.is_dir():
            raise FileError(f"cannot write {target}: it is a folder")
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise FileError(f"cannot write {target}: it is one of the inputs")
        if os.path.lexists(target) and not overwrite:
            raise FileError(f"{target} exists; pass {spelled('overwrite', True)} to replace it")


@contextlib.contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror if target.parent.is_dir() else f"there is no folder {target.parent}"
        raise FileError(f"cannot write {target}: {cause}") from error
