"""Compiling kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(signature: str) -> Callable[[_Function], _Function]:
    """Compile at import, for one signature, so that no tick can ever wait for the compiler."""

    def compile_now(function: _Function) -> _Function:
        try:
            compiled = numba.njit(signature, cache=True, error_model="numpy")(function)
        except (RuntimeError, OSError):  # No writable cache folder, or a full disk.
            compiled = numba.njit(signature, error_model="numpy")(function)
        return cast(_Function, compiled)

    return compile_now
