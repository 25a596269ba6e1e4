"""The `gpuoutlier` command. Each subcommand parses, calls the library and prints."""

import logging
import sys

import typer

from ..errors import GpuOutlierError
from ..options import spelling
from .batch import batch
from .changes import changes
from .demo import demo
from .fit import fit
from .info import info
from .outliers import outliers

app = typer.Typer(
    help="Find outliers in large images, point clouds and tables with nothing to tune.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (changes, fit, outliers, demo, info):
    app.command()(_command)
app.add_typer(batch, name="batch")


class _CompileNotice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger(record.name).removeHandler(self)
        typer.echo("Compiling for this kind of input; later runs skip this.", err=True)


def main(arguments: list[str] | None = None) -> None:
    compiler_log, notice = logging.getLogger("gpuoutlier.compile"), _CompileNotice()
    compiler_log.setLevel(logging.INFO)
    compiler_log.addHandler(notice)
    try:
        with spelling(as_flags=True):
            app(arguments, prog_name="gpuoutlier")
    except (GpuOutlierError, OSError, MemoryError) as error:
        typer.echo(f"Error: {str(error) or 'out of memory'}", err=True)
        sys.exit(1)
    except UnicodeEncodeError as error:
        typer.echo(f"Error: this locale cannot spell {error.object!a}; set PYTHONUTF8=1", err=True)
        sys.exit(1)
    finally:
        compiler_log.removeHandler(notice)
