"""Batch clustering for tables of any size. Names load on first use, so that importing covey is instant."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey.api import plan, run
    from covey.errors import ChecksFailedError, ClusterError, InputError, StorageError
    from covey.job.schema import Job
    from covey.model import Model, load_model
    from covey.result import Result

__all__ = [
    "ChecksFailedError",
    "ClusterError",
    "InputError",
    "Job",
    "Model",
    "Result",
    "StorageError",
    "load_model",
    "plan",
    "run",
]

_HOMES = {
    **dict.fromkeys(("run", "plan"), "api"),
    **dict.fromkeys(("ChecksFailedError", "ClusterError", "InputError", "StorageError"), "errors"),
    **dict.fromkeys(("Model", "load_model"), "model"),
    "Job": "job.schema",
    "Result": "result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(importlib.import_module(f"covey.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _load_library() -> None:
    """Import `clustering` from beside this package. A user's file of that name may come first on the path."""
    installed, clone = map(str, Path(__file__).parents[1:3])
    spec = importlib.machinery.PathFinder.find_spec("clustering", [installed, clone])
    if "clustering" not in sys.modules and spec and spec.loader:
        sys.modules["clustering"] = library = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(library)
    if not hasattr(found := sys.modules.get("clustering"), "ALGORITHMS"):
        raise ImportError(
            f"covey needs the name `clustering` for its library, but it is {found!r}. Rename that."
        )


_load_library()
