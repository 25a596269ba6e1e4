"""`gpuoutlier info`."""

import json
import math

import typer

from .. import __version__
from ..backend import choose
from ..backend.threads import thread_count
from .shared import DeviceOption, JsonOption


def info(device: DeviceOption = "auto", as_json: JsonOption = False) -> None:
    """Say which device a large job would use, and why."""
    chosen, reason = choose(device, [], math.inf)
    facts = {
        "version": __version__,
        "device": chosen.name,
        "model": chosen.model,
        "reason": reason,
        "threads": thread_count(),
    }
    lines = (f"{name.capitalize() + ':':9}{value}" for name, value in facts.items())
    typer.echo(json.dumps(facts) if as_json else "\n".join(lines))
