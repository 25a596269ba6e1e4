"""Compiles kernels for the processor, keeps them, and runs them on threads."""
