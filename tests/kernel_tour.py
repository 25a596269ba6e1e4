"""A tour of the library that launches every kernel, and what NVRTC made of each for an H100."""

import re
from typing import NamedTuple

import numpy as np

import gpuoutlier as go
from gpuoutlier.backend import gpu as gpu_backend
from gpuoutlier.change.camera import blocks
from gpuoutlier.consensus.multimodel import segmentation
from gpuoutlier.consensus.terrain.tuning import TUNING
from gpuoutlier.consensus.terrain.undergrowth import without_undergrowth

from .cameras import motion, seen_after, shot, view
from .planted import panels, planted
from .scans import field
from .scenes import pair


class Resources(NamedTuple):
    """Of one thread. Sizes are in bytes."""

    registers: int
    stack: int
    spilled: int
    float64: int  # arithmetic instructions and conversions in the PTX
    load: int  # the widest from global memory
    store: int
    narrowest_load: int
    code: int  # characters of PTX

    @classmethod
    def of(cls, ptx):
        def most(pattern):
            return max(map(int, re.findall(pattern, ptx)))

        def widths(verb):
            found = re.findall(rf"\b{verb}\.global\S*?(?:\.v(\d))?\.[a-z](\d+)\s", ptx)
            return [int(count or 1) * int(bits) // 8 for count, bits in found] or [0]

        return cls(
            most(r"Used (\d+) registers"),
            most(r"(\d+) bytes stack frame"),
            most(r"(\d+) bytes spill stores"),
            len(re.findall(r"\b(?:add|sub|mul|fma|div|rcp|sqrt|cvt)\S*\.f64", ptx)),
            max(widths("ld")),
            max(widths("st")),
            min(widths("ld")),
            len(ptx),
        )


def _grey_images():
    reference, image, truth = pair((380, 351))
    result = go.detect_changes(reference, image, device="gpu")
    assert result.compensated.shape == result.score.shape
    assert result.regions()
    go.detect_changes(reference, image, go.Rerun(compensation="empirical"), device="gpu")
    go.detect_changes(go.Reference([image] * 2, align=True, device="gpu"), np.roll(image, 3, 0))
    turned = seen_after(view((96, 128)), motion((96, 128), 10))
    go.detect_changes(shot(view((96, 128))), shot(turned), align=True, device="gpu")
    go.detect_series([reference, image, image], device="gpu")
    go.detect_changes(reference, np.triu(image), device="gpu")  # zeros for fill
    go.morphology.opening(truth, 3, device="gpu")
    go.morphology.majority(truth, 3, device="gpu")
    go.polyfit(image, reference, 2, device="gpu")
    go.polyfit(image[:3, :50], reference[:3, :50], 3, device="gpu")


def _small_tables():
    image = pair((380, 351))[1]
    go.mcd(image[:40, :2], device="gpu")
    go.mcd(image[:130, :2], device="gpu")
    go.find_outliers(image[:40, :1], device="gpu")
    go.mcd(image[:160, :30], device="gpu")
    go.estimate_normals(image[:40, :3], device="gpu")
    scan = np.vstack([field(100), [(5, 5, 30)]])
    go.find_strays(scan, device="gpu")
    go.compare_clouds(scan[:-1], scan, device="gpu")
    without_undergrowth(gpu_backend.open_gpu(0), gpu_backend.open_gpu(0).put(scan), 1, TUNING)


def _cylinder():
    go.ransac(planted("cylinder", 4200, 0.2).data, "cylinder", max_trials=32, device="gpu")


def _several_planes():
    go.segment(panels(1, 200)[0], "plane", device="gpu")


STOPS = {
    "8-bit grey": _grey_images,
    "small tables": _small_tables,
    "cylinder": _cylinder,
    "several planes": _several_planes,
}


def compile_on_tour(standin, monkeypatch, stops):
    """Each kernel's name, a stop that needed it anew, and its resources as first needed there."""
    from .emulation.compilers import ptx

    gpu_backend._probe.cache_clear()  # A fresh device has compiled nothing.
    # Other stops assemble the kernels of RANSAC, which take longest.
    monkeypatch.setattr(blocks, "fit", lambda device, matches, cell: matches.transforms)
    monkeypatch.setattr(segmentation, "SAMPLE_ROWS", (96, 96))
    for stop, visit in stops.items():
        monkeypatch.setattr(standin, "sources", {})
        visit()
        for name, sources in standin.sources.items():
            yield name, stop, Resources.of(ptx(sources[0], assembled=True))
