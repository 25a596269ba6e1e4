"""`gpuoutlier info`."""

import math

from .. import __version__
from ..backend import choose
from ..backend.cpu.threads import thread_count
from .shared import DeviceOption, JsonOption
from .words import show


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
    show(facts, as_json, lambda _: [(k.capitalize(), str(v)) for k, v in facts.items()], 9)
