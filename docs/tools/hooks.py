"""MkDocs hooks: the pages that come from the code, and formulas that need no script."""

import html
import re
from collections import defaultdict
from pathlib import Path

import typer.main
from latex2mathml.converter import convert

import gpuoutlier
from gpuoutlier.cli import application

API_PAGES = Path(__file__).parents[1] / "reference" / "api"
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def escaped(text):
    return re.sub(r"([*_|\\])", r"\\\1", html.escape(" ".join(text.split()), quote=False))


def option_row(option):
    name = ", ".join(option.opts + option.secondary_opts)
    takes_value = option.param_type_name == "option" and not option.is_flag
    if takes_value:
        name += f" {option.metavar or option.name.upper()}"
    meaning = escaped(option.help or "")
    if option.required:
        meaning += " Required."
    elif takes_value and option.default is not None:
        meaning += f" Default: `{option.default}`."
    return f'| <code style="white-space: nowrap">{escaped(name)}</code> | {meaning} |'


def command_sections(command, name):
    if hasattr(command, "commands"):
        for word, child in command.commands.items():
            yield from command_sections(child, f"{name} {word}")
        return
    panels = defaultdict(list, Arguments=[], Options=[])
    usage = [name, "[OPTIONS]"]
    for option in command.params:
        if option.param_type_name == "argument":
            word = option.name.upper() + ("..." if option.nargs == -1 else "")
            usage.append(word if option.required else f"[{word}]")
            panels["Arguments"].append(f"| `{word}` | {escaped(option.help or '')} |")
        elif not option.hidden:
            panels[getattr(option, "rich_help_panel", None) or "Options"].append(option_row(option))
    yield f"## {name}"
    yield from map(escaped, command.help.split("\n\n"))
    yield f"```text\n{' '.join(usage)}\n```"
    for title, rows in panels.items():
        if rows:
            yield "\n".join([f"| {title} | Meaning |", "| --- | --- |", *rows])


def unlisted_names():
    """So that a new public name is documented before anyone gives it a place."""
    listed = "".join(page.read_text(encoding="utf-8") for page in API_PAGES.glob("*.md"))
    lines = (f"::: gpuoutlier.{name}\n" for name in gpuoutlier.__all__)
    return [line for line in lines if line not in listed]


def on_page_markdown(markdown, **_):
    if "<!-- commands -->" in markdown:
        sections = command_sections(typer.main.get_command(application()), "gpuoutlier")
        return markdown.replace("<!-- commands -->", "\n\n".join(sections))
    return markdown.replace("<!-- other names -->", "\n".join(unlisted_names()))


def on_page_content(content, **_):
    def mathml(match):
        display = "block" if match[1] == "div" else "inline"
        formula = convert(html.unescape(match[2]), display=display)
        if "\\" in formula:  # The converter passes on a command that it does not know.
            raise ValueError(f"cannot render the formula {match[2]}")
        return formula

    return FORMULA.sub(mathml, content)
