"""What every reader checks first."""

from pathlib import Path

from ..errors import FileError

ALWAYS_ALLOWED = 1 << 26  # bytes, which cost little whatever the file
_BEST_RATIO = 1 << 18  # Zstandard reaches 2^15, and a TIFF that leaves out empty tiles 2^17.


def require_file(path: Path) -> None:
    if not path.is_file():
        cause = "it is a folder" if path.is_dir() else "no such file"
        raise FileError(f"cannot read {path}: {cause}")


def check_claim(path: Path, claim: str, claimed: int, stored: int) -> None:
    """Refuses a header whose `claimed` bytes could not come from so few `stored` ones."""
    if claimed > (limit := max(ALWAYS_ALLOWED, _BEST_RATIO * stored)):
        raise FileError(
            f"cannot read {path}: it is damaged or cut short: it claims {claim}, or {claimed:,} "
            f"bytes, and the limit for the data that it holds is {limit:,}"
        )
