"""The GPU against its bars, and against the CPU over a ladder of sizes. See docs/gpu.md."""

from gpuoutlier.selfcheck import problems

__all__ = ["problems"]
