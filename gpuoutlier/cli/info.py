"""`gpuoutlier info`."""

from typing import Annotated, Any

import typer

from ..backend import choose, work
from ..backend.cpu.threads import thread_count
from ..backend.gpu import Gpu
from ..errors import InputError
from ..io.wording import significant
from ..version import __version__
from .shared import DeviceOption, JsonOption
from .words import Lines, printable, show

CheckOption = Annotated[
    bool,
    typer.Option(
        "--check",
        help="Run each kind of job on the GPU and the CPU, and compare the answers and times. "
        "The exit status is 1 if the GPU fails one.",
    ),
]
_ROW = "| {:20} | {:18} | {:>8} | {:>8} | {} |"


def info(
    device: DeviceOption = "auto", check: CheckOption = False, as_json: JsonOption = False
) -> None:
    """Say which device a large job would use and why, or check the GPU."""
    if check and device == "cpu":
        raise InputError("--check compares a GPU with the CPU, so --device cannot be 'cpu'")
    request = "gpu" if check and device == "auto" else device
    chosen, reason = choose(request, [], {work.PIXELS: 1e15})
    facts: dict[str, Any] = {
        "version": __version__,
        "device": chosen.name,
        "model": chosen.model,
        "reason": reason,
        "threads": thread_count(),
    }
    if check:
        assert isinstance(chosen, Gpu)
        _check(chosen, facts | chosen.versions(), as_json)
    else:
        show(facts, as_json, _lines, 9)


def _lines(facts: dict[str, Any]) -> Lines:
    return [(name.capitalize(), str(value)) for name, value in facts.items()]


def _check(gpu: Gpu, facts: dict[str, Any], as_json: bool) -> None:
    from ..selfcheck.trials import run_trials

    del facts["reason"]
    if not as_json:
        show(facts, False, _lines, 9)
        typer.echo("\n" + _ROW.format("Job", "Input", "CPU, ms", "GPU, ms", "Answers"))
        typer.echo(_ROW.format("-" * 20, "-" * 18, "-------:", "-------:", "-------"))
    outcomes = []
    for one in run_trials(gpu):
        outcomes.append(one)
        if not as_json:
            times = ("" if t is None else significant(1e3 * t) for t in (one.cpu, one.gpu))
            shape, verdict = " x ".join(map(str, one.shape)), printable(one.fault or "agree")
            typer.echo(_ROW.format(one.job, shape, *times, verdict))
    if as_json:
        show(facts | {"jobs": [one._asdict() for one in outcomes]}, True, _lines, 9)
    if failed := sorted({one.job for one in outcomes if one.fault}):
        typer.echo(
            f"Error: these failed, so 'auto' keeps them on the CPU: {'; '.join(failed)}", err=True
        )
        raise typer.Exit(1)
