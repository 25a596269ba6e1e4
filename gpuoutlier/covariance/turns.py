"""Cuts up the work of teams that each loop over many tasks, so that no launch is long."""

from typing import Any

from ..backend import Device, language as kl

_LONGEST_TURN = 1e7  # nanoseconds of one team


def run_in_turns(
    device: Device, kernel: kl.Kernel, teams: int, tasks: int, *arguments: Any, cost: float,
    warps: int,
) -> None:  # fmt: skip
    """Launch `kernel(team, begin, end, *arguments)` on ranges of tasks that each take `cost` ns."""
    step = min(teams * max(1, int(_LONGEST_TURN / cost)), device.most_tasks(cost))
    for begin in range(0, tasks, step):
        end = min(begin + step, tasks)
        each = cost * (end - begin) / teams
        device.run(kernel, teams, begin, end, *arguments, cost=each, warps=warps)
