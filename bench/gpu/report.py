"""Turns the timings into two Markdown tables: the bars, and the CPU against the GPU."""

import itertools
import operator
from dataclasses import dataclass, field
from typing import NamedTuple

from .markdown import table
from .sizes import FULL, LADDERS

NO_FIGURE = "not timed"


class Timing(NamedTuple):
    seconds: float  # the median
    amount: int  # of bytes, unless a figure counts something else

    @property
    def rate(self):
        return self.amount / self.seconds


class Figure(NamedTuple):
    title: str
    cases: tuple  # whose timings `value` takes
    value: object
    unit: str
    bar: float | None = None

    def meets(self, value):
        return (operator.le if self.unit == "ms" else operator.ge)(value, self.bar)


def _gigabytes_a_second(title, case):
    return Figure(title, (case,), lambda timing: timing.rate / 1e9, "GB/s")


def _share(title, case, ceiling, bar):
    return Figure(
        title, (case, ceiling), lambda a, b: 100 * a.rate / b.rate, f"% of {ceiling}", bar
    )


def _speed_up(title, case, peer, bar):
    cases = case, f"{case}, {peer}"
    return Figure(title, cases, lambda ours, its: its.seconds / ours.seconds, f"times {peer}", bar)


def _figures():
    yield _gigabytes_a_second("Copy on the device, read and written", "copy")
    yield _gigabytes_a_second("Upload of pinned memory", "pinned upload")
    for scene in FULL.scenes:
        title = f"detect_changes, 32,768 x 32,768, {scene}"
        yield _share(title, scene, "copy", 40)
        yield _speed_up(title, scene, "plain CuPy", 20)
        for memory in ("pageable", "pinned"):
            yield _share(
                f"{title}, from {memory} memory", f"{scene}, {memory}", "pinned upload", 70
            )
    yield Figure("256 pairs of 1080p RGB", ("frames",), lambda t: t.rate, "pairs a second", 10_000)
    for footprint, bar in zip(FULL.footprints, (5, 20), strict=True):
        title = f"opening {footprint} of 16,384 x 16,384"
        yield _speed_up(title, footprint, "binary_opening", bar)
        yield _speed_up(title, footprint, "grey_opening", None)
    title = "A plane in 100 million points, 80% outliers"
    yield Figure(title, ("plane",), lambda timing: 1e3 * timing.seconds, "ms", 20)
    yield _speed_up("10,000 homographies of 1,000 matches", "homographies", "USAC_FAST", 10)
    yield _speed_up("mcd_batch, 100,000 x 30 x 3", "mcd_batch", "our CPU path", 10)
    yield _speed_up("mcd, 10 million x 10", "mcd", "our CPU path", 10)


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def crossover(rungs):
    """The least size from which the GPU always wins. `rungs` holds (size, cpu, gpu), rising."""
    won = list(itertools.takewhile(lambda rung: rung[2] < rung[1], reversed(rungs)))
    return won[-1][0] if won else None


@dataclass
class Report:
    machine: str | None  # None in a rehearsal, whose tables hold no figure
    timings: dict = field(default_factory=dict)  # case, or (ladder, size, device) -> Timing
    failed: set = field(default_factory=set)  # cases that raised, or gave a wrong answer

    def markdown(self):
        bars = ("What", "Figure", "Bar", "Unit", "Verdict", "ms, ours first")
        rungs = ("Function", "Size", "Input, MB", "CPU, ms", "GPU, ms", "GPU, ns a byte")
        sections = [
            f"# {self.machine or 'A rehearsal at tiny sizes: nothing was timed'}",
            "## The CPU against the GPU, with input and answer in host memory",
            table(rungs, self._rung_rows()),
            table(("Function", "The GPU wins from", "Unit of size"), self._crossover_rows()),
            "## Bars",  # Last, so that the end of a log shows them.
            table(bars, map(self._bar_row, _figures())),
        ]
        return "\n\n".join(sections) + "\n"

    def _shown(self, text):
        return text if self.machine else NO_FIGURE

    def _bar_row(self, figure):
        bar, shown, times = f"{figure.bar:,}" if figure.bar else "", "", ""
        if self.failed.intersection(figure.cases):
            verdict = "FAILED"
        elif not self.timings.keys() >= set(figure.cases):
            verdict = "not run"
        else:
            timings = [self.timings[case] for case in figure.cases]
            value = figure.value(*timings)
            verdict = "" if not figure.bar else "ok" if figure.meets(value) else "SHORT"
            verdict = verdict if self.machine else "rehearsed"
            shown = self._shown(_number(value))
            times = self._shown("; ".join(_number(1e3 * timing.seconds) for timing in timings))
        return figure.title, shown, bar, figure.unit, verdict, times

    def _rungs(self, name):
        """The sizes at which both devices gave a right answer, with their timings."""
        sizes = sorted({key[1] for key in self.timings if key[0] == name})
        pairs = [[self.timings.get((name, size, d)) for d in ("cpu", "gpu")] for size in sizes]
        return [(size, *pair) for size, pair in zip(sizes, pairs, strict=True) if all(pair)]

    def _rung_rows(self):
        for name in LADDERS:
            for size, cpu, gpu in self._rungs(name):
                figures = 1e3 * cpu.seconds, 1e3 * gpu.seconds, 1e9 / gpu.rate
                shown = [self._shown(_number(figure)) for figure in figures]
                yield name, f"{size:,}", _number(gpu.amount / 1e6), *shown

    def _crossover_rows(self):
        for name, ladder in LADDERS.items():
            rungs = [(size, cpu.seconds, gpu.seconds) for size, cpu, gpu in self._rungs(name)]
            size = crossover(rungs)
            found = self._shown(f"{size:,}" if size else "no size tried") if rungs else "not run"
            yield (
                name,
                "FAILED" if any(key[0] == name for key in self.failed) else found,
                ladder.unit,
            )
