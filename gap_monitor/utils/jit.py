"""Compiling numba kernels, and caching them on disk for the next start."""

import inspect
import os
import pickle
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_Function = TypeVar("_Function", bound=Callable[..., Any])
#: By module, a checksum of its source and of the modules whose kernels it imports.
_CHECKSUMS: dict[str, int] = {}

# The cache holds code, so a ``.numba_config.yaml`` in the working folder must not say where it is.
numba.config.CACHE_DIR = os.environ.get("NUMBA_CACHE_DIR", "")

# numba would import SciPy's linear algebra, only to see whether it is there. No kernel uses that,
# and it takes 20 MB. An entry of None makes that one import fail.
if "scipy.linalg" not in sys.modules:
    sys.modules["scipy.linalg"] = cast(ModuleType, None)
    import numba.np.arraymath

    del sys.modules["scipy.linalg"]


def kernel(signature: str) -> Callable[[_Function], _Function]:
    """Decorator that compiles a function at import, so that no tick waits for the compiler.

    ``signature`` is in numba's notation: ``f8[:, :]`` is a matrix of float64, and ``::1`` marks a
    contiguous axis. As in NumPy, a division by zero gives infinity or NaN and raises nothing.
    """

    def compile_now(function: _Function) -> _Function:
        try:
            compiled = _compile_with_cache(function, signature)
        except (RuntimeError, OSError):  # No writable folder, or a full disk.
            compiled = numba.njit(signature, error_model="numpy")(function)
        return cast(_Function, compiled)

    return compile_now


def inner_kernel(function: _Function) -> _Function:
    """Decorator for a compiled function that only other kernels call.

    The function is compiled into its callers, so a start from the cache does not spend memory on a
    second copy of it.
    """
    _module_checksum(function)
    return cast(_Function, numba.njit(error_model="numpy")(function))


def _compile_with_cache(function: Callable[..., Any], signature: str) -> Any:
    # numba's cache does not notice when a kernel that this one calls changes in another file. But
    # numba names cache files after __qualname__, so a checksum there forces a recompile.
    function.__qualname__ += f"_{_module_checksum(function):08x}"
    uncompiled = _open_cache(function)
    compile_cached = numba.njit(signature, cache=True, error_model="numpy")
    try:
        return compile_cached(function)
    except (EOFError, pickle.UnpicklingError):  # A power cut has truncated a cache file.
        uncompiled.recompile()  # It has no signature yet, so this only empties the cache.
        return compile_cached(function)


def _open_cache(function: Callable[..., Any]) -> Any:
    """Find a folder for the cache. Returns a dispatcher that uses it and has compiled nothing."""
    has_home = os.path.expanduser("~") != "~"
    if not has_home and not numba.config.CACHE_DIR:
        # numba would make a folder named ~ in the working directory.
        numba.config.CACHE_DIR = str(_private_folder())
    try:
        return numba.njit(cache=True)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        numba.config.CACHE_DIR = str(_private_folder())
        return numba.njit(cache=True)(function)


def _module_checksum(function: Callable[..., Any]) -> int:
    module = function.__module__
    if module not in _CHECKSUMS:
        imported_kernels = filter(is_jitted, function.__globals__.values())
        modules = {imported.py_func.__module__ for imported in imported_kernels}
        dependencies = sorted({_CHECKSUMS.get(name, 0) for name in modules})
        source = Path(inspect.getfile(function)).read_bytes()
        _CHECKSUMS[module] = zlib.crc32(source + str(dependencies).encode())
    return _CHECKSUMS[module]


def _private_folder() -> Path:
    """A cache folder in the temporary directory that only this user can access.

    The cache holds machine code, so a folder that another user could have filled is refused.
    """
    folder = Path(tempfile.gettempdir(), f"gap_monitor_kernels_{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    is_shared = status.st_uid != os.getuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    if is_shared or not stat.S_ISDIR(status.st_mode):
        raise PermissionError(f"{folder} is not private")
    return folder
