"""Translates kernels to CUDA C++."""
