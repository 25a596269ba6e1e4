"""The manual's examples run, its links lead somewhere, and its commands are real."""

import re
import runpy
import shlex
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]
NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?")
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
SHELLS = ("", "sh", "bash", "shell", "console", "powershell")


def name(page):
    return page.relative_to(ROOT).as_posix()


each_page = pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    return [code for language, code in FENCED.findall(read(page)) if language in languages]


def prose(page):
    return FENCED.sub("", read(page))


def skip_without_imports(code):
    for module in re.findall(r"^(?:import|from) (?!gpuoutlier)(\w+)", code, re.MULTILINE):
        pytest.importorskip(module)


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=name(page))
        for page in PAGES
        for code in blocks(page, "python", "py")
        if page not in TUTORIALS
    ],
)
def test_the_examples_run_and_their_assertions_hold(code, tmp_path, monkeypatch):
    assert "assert" in code
    if "detect_changes_in_files" in code:
        pytest.importorskip("rasterio")
    skip_without_imports(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (script := tmp_path / "example.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(script))


def words_and_numbers(text):
    output = "".join(code for language, code in FENCED.findall(text) if language == "text")
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(output)]
    return NUMBER.sub("#", output).split(), numbers


@pytest.mark.parametrize("page", TUTORIALS, ids=name)
def test_a_tutorial_prints_what_it_shows(page, tmp_path, monkeypatch):
    """If it rightly prints something else now, run docs/tools/tutorials.py."""
    skip_without_imports("".join(blocks(page, "python")))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUOUTLIER_DEVICE", "cpu")
    text, _ = runpy.run_path(str(ROOT / "docs" / "tools" / "tutorials.py"))["run"](page)
    words, numbers = words_and_numbers(text)
    shown_words, shown_numbers = words_and_numbers(read(page))
    assert words == shown_words
    # Processors round differently.
    assert numbers == pytest.approx(shown_numbers, rel=0.05, abs=0.02)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    for target in targets:
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them, and those of the generated reference."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    made = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return made | set(re.findall(r"^::: (\S+)", prose(page), re.MULTILINE))


@each_page
def test_links_and_anchors_resolve(page):
    for path, anchor in links(page):
        assert path.exists(), f"there is no {path}"
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def commands(script):
    """The arguments of each `gpuoutlier` in it."""
    for line in script.replace("\\\n", " ").splitlines():
        for part in re.split(r"&&|\|| > ", line):
            call = re.match(r"[\s$]*(?:\w+=\S+ +)*(?:\S+ -m |\S*[/\\])?gpuoutlier( .*|$)", part)
            if call:
                yield shlex.split(call[1], comments=True)


def parse(arguments):
    """With the command's own parser, which opens no file and runs nothing."""
    import typer.main

    from gpuoutlier.cli import application

    command = typer.main.get_command(application())
    while hasattr(command, "commands") and not arguments[0].startswith("-"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_parser(command.context_class(command)).parse_args(list(arguments))


@each_page
def test_shell_examples_name_real_commands_and_options(page):
    pytest.importorskip("typer")
    for script in blocks(page, *SHELLS):
        for arguments in commands(script):
            parse(arguments)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("pip install . && .venv/bin/gpuoutlier dmeo", "dmeo"),
        ("A=1 gpuoutlier batch fit plane scans/ \\\n  --nromal 0,0,1  # a floor", "--nromal"),
        ("python -m gpuoutlier outliers table.csv -o", "requires an argument"),
    ],
)
def test_a_wrong_command_would_be_noticed(script, message):
    pytest.importorskip("typer")
    (arguments,) = commands(script)
    with pytest.raises(Exception, match=message):
        parse(arguments)
