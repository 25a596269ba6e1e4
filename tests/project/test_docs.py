"""The manual's examples run, its links lead somewhere, and its commands and signatures are real."""

import importlib
import inspect
import re
import runpy
import shlex
import tempfile
from pathlib import Path

import pytest

import gpuoutlier as go

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
SHELLS = ("", "sh", "bash", "shell", "console", "powershell")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    return [code for language, code in FENCED.findall(read(page)) if language in languages]


def prose(page):
    return FENCED.sub("", read(page))


@pytest.mark.parametrize(
    "code",
    [pytest.param(code, id=page.name) for page in PAGES for code in blocks(page, "python", "py")],
)
def test_the_examples_run_and_their_assertions_hold(code, tmp_path, monkeypatch):
    assert "assert" in code
    if "detect_changes_in_files" in code:
        pytest.importorskip("rasterio")
    for module in re.findall(r"^(?:import|from) (?!gpuoutlier)(\w+)", code, re.MULTILINE):
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (script := tmp_path / "example.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(script))


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    for target in targets:
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_anchors_resolve(page):
    for path, anchor in links(page):
        assert path.exists(), f"there is no {path}"
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_the_readme_links_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links(PAGES[0])}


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


def public_names(module):
    own = [
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
    ]
    return {name: getattr(module, name) for name in getattr(module, "__all__", own)}


def written(default):
    if isinstance(default, go.Adaptive):
        return "Adaptive()"
    return "..." if callable(default) else repr(default).replace("'", '"')


def signature(name, function):
    """As docs/api.md writes it: no types, and no `self`."""
    parts = []
    for one in inspect.signature(function).parameters.values():
        if one.kind is one.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if one.name != "self":
            parts.append(
                one.name + ("" if one.default is one.empty else f"={written(one.default)}")
            )
    return f"`{name}({', '.join(parts)})`"


def api_rows():
    rows = re.finditer(r"^\| `(\w+).*", read(ROOT / "docs" / "api.md"), re.MULTILINE)
    return {row[1]: row[0] for row in rows}


def fields(result):
    """Less those that it inherits from a sequence, or from another public result."""
    names = {*dir(result), *inspect.get_annotations(result)} - set(dir(tuple))
    for base in result.__bases__:
        if base.__name__ in go.__all__:
            names -= set(dir(base))
    for name in sorted(name for name in names if not name.startswith("_")):
        value = getattr(result, name, None)
        yield signature(name, value) if inspect.isfunction(value) else f"`{name}`"


@pytest.mark.parametrize("module", ["gpuoutlier", "gpuoutlier.morphology", "gpuoutlier.sklearn"])
def test_the_api_page_has_every_name_keyword_and_field(module):
    if module.endswith("sklearn"):
        pytest.importorskip("sklearn")
    page, rows = read(ROOT / "docs" / "api.md"), api_rows()
    results = page.partition("## Results")[2]
    for name, value in public_names(importlib.import_module(module)).items():
        if inspect.ismodule(value):
            assert f"## `{value.__name__}`" in page
        elif inspect.isclass(value) and issubclass(value, Exception):
            assert f"`{value.__bases__[-1].__name__}`" in rows[name]
        elif rows[name] in results:
            assert [field for field in fields(value) if field not in rows[name]] == [], name
        else:
            assert signature(name, value) in rows[name]


def test_the_api_page_has_no_other_names():
    assert set(api_rows()) <= {*go.__all__, *go.morphology.__all__, "MinCovDet", "RobustRegressor"}
