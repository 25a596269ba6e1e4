"""`Adaptive` in plain NumPy: the definition that its kernels are held to.

docs/methods/changes.md has the formulas. Of the library, this reads only the tuned numbers.
"""
