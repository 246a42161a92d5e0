"""Importing this loads what a worker needs. See `covey.forking`."""

import gc
import os

# Dask owns the threads, and a process that has started some can't be forked safely.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
gc.disable()

import distributed  # noqa: F401
import pandas  # noqa: F401

from clustering.blocks import uniforms
from covey.startup import reuse_pages

reuse_pages()
uniforms(0, 0, 1)  # the first kernel to load sets up numba
gc.freeze()
gc.enable()
