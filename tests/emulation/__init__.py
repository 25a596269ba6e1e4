"""A GPU for machines that have none: CUDA kernels on the host, behind a strict stand-in for CuPy."""
