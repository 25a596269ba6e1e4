"""What every reader checks first."""

from pathlib import Path

from ..errors import FileError


def require_file(path: Path) -> None:
    if not path.is_file():
        cause = "it is a folder" if path.is_dir() else "no such file"
        raise FileError(f"cannot read {path}: {cause}")
