"""A GPU where there is none: CUDA kernels on the host, behind a strict stand-in for CuPy."""
