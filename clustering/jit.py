"""The one jit decorator, and the array alias that kernels are annotated with."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Lets sums vectorise and fuse. The flags that assume there is no NaN or infinity stay off.
_REASSOCIATE = {"reassoc", "contract", "nsz"}
_ROOT = Path(__file__).parent
_IMPORT = re.compile(rb"^from clustering([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first imports its whole compiler. Machine code needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def jit(
    function: Callable[..., Any] | None = None,
    *,
    fast: bool = False,
    inline: bool = False,
    borrow: bool = False,
) -> Any:
    """Compile without the GIL, cached on disk.

    `fast` allows reordered floating-point sums. `borrow` is for kernels that allocate and return no array:
    it drops the atomic reference counts that threads would contend for.
    """

    def compile_(function: Callable[..., Any]) -> Any:
        kernel = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            fastmath=_REASSOCIATE if fast else False,
            forceinline=inline,
            _nrt=not borrow,
        )
        with contextlib.suppress(RuntimeError):  # no writable cache folder: compile in each process
            kernel._cache = _Cache(function)
            kernel._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
        return kernel

    return compile_ if function is None else compile_(function)


@functools.cache
def _stamp(file: Path) -> str:
    """A digest of `file` and of every source of the library that it imports, however indirectly.

    numba's own stamp covers one file, although a kernel's machine code holds the kernels that it calls.
    """
    seen, pending = set(), [file]
    while pending:
        if (source := pending.pop()) not in seen:
            seen.add(source)
            pending += _read(source)[1]
    return hashlib.sha256(b"".join(sorted(_read(source)[0] for source in seen))).hexdigest()


@functools.cache
def _read(file: Path) -> tuple[bytes, list[Path]]:
    """A source's digest, and the library's sources that it imports."""
    text, imported = file.read_bytes(), []
    for module, names in _IMPORT.findall(text):
        home = _ROOT.joinpath(*module.decode().split("."))
        if home.is_dir():
            imported += [home / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names.decode()))]
        else:
            imported.append(home.with_suffix(".py"))
    return hashlib.sha256(text).digest(), [source for source in imported if source.exists()]
