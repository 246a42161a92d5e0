"""The one jit decorator, and the array alias that kernels are annotated with."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Lets sums vectorise and fuse. The flags that assume there is no NaN or infinity stay off.
_REASSOCIATE = {"reassoc", "contract", "nsz"}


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
            kernel.enable_caching()
        return kernel

    return compile_ if function is None else compile_(function)
