"""Sparing the command the imports that libraries make in vain, which are a fifth of a small job's time."""

import gc
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _WithoutPandas:
    """Arrow loads pandas, if it can, to ask whether a list is a Series."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)


_WITHOUT_PANDAS = _WithoutPandas()
_MANY_MODULES = 50


def tune_libraries() -> None:
    """Before they load."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Dask owns the threads, and BLAS's would only spin


@contextmanager
def loading() -> Iterator[None]:
    """Libraries make a million lasting objects, which are not worth searching for garbage, now or later."""
    loaded = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > loaded + _MANY_MODULES:  # not at a backfill's later dates, which follow garbage
            gc.freeze()
        gc.enable()


def reuse_pages() -> None:
    """Once glibc has freed this much, it reuses smaller arrays' pages, and asks the system for no new ones."""
    import numpy as np

    np.empty(30 << 20, np.uint8)


def tune_process() -> None:
    """For the command's own process alone, and a job that runs on its threads."""
    import numpy as np

    reuse_pages()
    for name in ("numpy.f2py", "numpy.testing"):  # SciPy touches every attribute of NumPy
        if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name.removeprefix("numpy."), module)
    if "pandas" not in sys.modules and _WITHOUT_PANDAS not in sys.meta_path:
        sys.meta_path.insert(0, _WITHOUT_PANDAS)


def allow_pandas() -> None:
    """For an extra's libraries, and for nanoseconds, which Arrow gives as pandas' values."""
    if _WITHOUT_PANDAS in sys.meta_path:
        import pyarrow as pa

        sys.meta_path.remove(_WITHOUT_PANDAS)
        pa.table({}).to_pandas()  # or Arrow would go on believing that there is none
