"""The `gpuoutlier` command. Each subcommand parses, calls the library and prints."""

import atexit
import gc
import importlib
import logging
import sys
from collections.abc import Iterable

import typer

from ..errors import GpuOutlierError
from ..options import spelling

# Each is defined, under its own name, in the module of that name.
COMMANDS = ("changes", "series", "clean", "fit", "outliers", "demo", "info", "batch")
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # more than the imports make


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Find outliers in large images, point clouds and tables with nothing to tune.",
        callback=lambda: None,  # Without one, a lone command would not be called by its name.
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name in names:
        command = getattr(importlib.import_module(f".{name}", __name__), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command()(command)
    return app


class _CompileNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger(record.name).removeHandler(self)
        typer.echo("Compiling for this kind of input; later runs skip this.", err=True)


def main(arguments: list[str] | None = None) -> None:
    """Without `arguments`, it reads the command line, and takes the process to be its own."""
    words = sys.argv[1:] if arguments is None else arguments
    # Typer prepares every option of every command that it is given.
    names = [name for name in COMMANDS if name in words[:1]] or COMMANDS
    if arguments is None:
        # The collector would search the modules again and again: as they load, and at the exit.
        atexit.register(gc.freeze)
        if names != ["batch"]:  # whose garbage would pile up from file to file
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    compiler_log, notice = logging.getLogger("gpuoutlier.compile"), _CompileNotice()
    compiler_log.setLevel(logging.INFO)
    compiler_log.addHandler(notice)
    try:
        with spelling(as_flags=True):
            application(names)(arguments, prog_name="gpuoutlier")
    except (GpuOutlierError, OSError, MemoryError) as error:
        typer.echo(f"Error: {str(error) or 'out of memory'}", err=True)
        sys.exit(1)
    except UnicodeEncodeError as error:
        typer.echo(f"Error: this locale cannot spell {error.object!a}; set PYTHONUTF8=1", err=True)
        sys.exit(1)
    finally:
        compiler_log.removeHandler(notice)
