"""Where compiled kernels are kept, and where they must not be."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gpuoutlier.backend.cpu import cache

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs owners and modes")
_ERODE = """
import logging, sys, gpuoutlier as go
from pathlib import Path
from gpuoutlier.backend.cpu import cache
logging.basicConfig(stream=sys.stdout, level="INFO")
cache._candidates = lambda: map(Path, sys.argv[1:])
assert go.morphology.erosion([[1, 1, 0]], 3, device="cpu").tolist() == [[True, False, False]]
"""


def erode(*folders):
    command = [sys.executable, "-c", _ERODE, *folders]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def test_no_folder_is_writable(tmp_path):
    (tmp_path / "file").touch()  # Even root can make nothing inside a file.
    assert erode(tmp_path / "file" / "cache").count("set GPUOUTLIER_CACHE_DIR") == 1


@pytest.mark.parametrize(
    "damage",
    [lambda kept: kept[:100], lambda kept: b"", lambda kept: kept[:200] + bytes(99) + kept[299:]],
    ids=["torn", "empty", "zeroed"],
)
def test_a_damaged_file_is_replaced_in_the_first_writable_folder(damage, tmp_path):
    (tmp_path / "file").touch()
    folders = tmp_path / "file" / "cache", tmp_path / "cache"
    erode(*folders)
    for file in folders[1].iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert "compiling" in erode(*folders)
    assert erode(*folders) == ""


def test_a_file_under_another_name_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_folders", lambda: [tmp_path])
    cache.save("one", b"code")
    assert cache.load("one") == b"code"
    (tmp_path / "one.kernel").rename(tmp_path / "other.kernel")
    assert cache.load("other") is None


@posix
def test_without_a_home_a_private_temporary_folder_serves(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    monkeypatch.delenv("GPUOUTLIER_CACHE_DIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    _, folder = cache._candidates()
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)


@posix
@pytest.mark.parametrize("flaw", ["open", "open parent", "link", "owner", "parent's owner"])
def test_a_folder_that_another_user_could_fill_is_refused(flaw, tmp_path):
    folder = tmp_path / "parent" / "cache"
    assert cache._if_private(folder) == [folder]
    flawed = folder.parent if "parent" in flaw else folder
    if "open" in flaw:
        flawed.chmod(0o777)
    elif flaw == "link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    elif os.geteuid() == 0:
        os.chown(flawed, 4321, 4321)
    else:
        pytest.skip("only root can give a folder away")
    assert cache._if_private(folder) == []
