"""The GPU against its bars, and against the CPU over a ladder of sizes.

See docs/how-to/gpu-testing.md.
"""

from gpuoutlier.selfcheck import problems

__all__ = ["problems"]
