"""Compiling kernels, and keeping them for the next start."""

import inspect
import os
import pickle
import stat
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
_Function = TypeVar("_Function", bound=Callable[..., Any])
#: By module, a checksum of its source and of the kernels that it imports.
_CHECKSUMS: dict[str, int] = {}


def kernel(signature: str) -> Callable[[_Function], _Function]:
    """Compile at import, for one signature, so that no tick can ever wait for the compiler."""

    def compile_now(function: _Function) -> _Function:
        try:
            compiled = _cached(function, signature)
        except (RuntimeError, OSError):  # No writable folder, or a full disk.
            compiled = numba.njit(signature, error_model="numpy")(function)
        return cast(_Function, compiled)

    return compile_now


def _cached(function: Callable[..., Any], signature: str) -> Any:
    # numba notices no change in a called kernel's file, but it files its cache under this name.
    function.__qualname__ += f"_{_checksum(function):08x}"
    if os.path.expanduser("~") == "~" and not numba.config.CACHE_DIR:
        numba.config.CACHE_DIR = str(_private_folder())  # Else it would make a folder named ~ here.
    try:
        lazy = numba.njit(cache=True)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        numba.config.CACHE_DIR = str(_private_folder())
        lazy = numba.njit(cache=True)(function)
    compile_it = numba.njit(signature, cache=True, error_model="numpy")
    try:
        return compile_it(function)
    except (EOFError, pickle.UnpicklingError):  # A power cut has left a file short.
        lazy.recompile()  # With no signature yet, this only empties its cache.
        return compile_it(function)


def _checksum(function: Callable[..., Any]) -> int:
    if function.__module__ not in _CHECKSUMS:
        kernels = filter(is_jitted, function.__globals__.values())
        imported = sorted({_CHECKSUMS.get(own.py_func.__module__, 0) for own in kernels})
        source = Path(inspect.getfile(function)).read_bytes()
        _CHECKSUMS[function.__module__] = zlib.crc32(source + str(imported).encode())
    return _CHECKSUMS[function.__module__]


def _private_folder() -> Path:
    """A cache is code, so a folder that someone else could have filled is refused."""
    folder = Path(tempfile.gettempdir(), f"gap_monitor_kernels_{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder
