"""Vectors as numba values: the only code that writes LLVM."""
