"""Giving memory back to Linux. Elsewhere these functions do nothing."""

import ctypes
import mmap
import re
from pathlib import Path

_LIBC = ctypes.CDLL(None)
_MAPPINGS = Path("/proc/self/smaps")
#: A read-only mapping of LLVM: its first and last address, and the kB that differ from the file.
_COMPILER_MAPPING = re.compile(
    rb"^(\w+)-(\w+) r-[-x]p [^\n]*libllvmlite\.so\n.*?^Anonymous: +(\d+)", re.MULTILINE | re.DOTALL
)


def release_compiler() -> None:
    """Unmap the pages of LLVM, about 65 MB, once the kernels are loaded.

    They are unchanged copies of a file, so Linux reads them again if it must compile after all.
    """
    mappings = _MAPPINGS.read_bytes() if _MAPPINGS.exists() else b""
    for start, end, changed_kb in _COMPILER_MAPPING.findall(mappings):
        if not int(changed_kb):
            address, size = int(start, 16), int(end, 16) - int(start, 16)
            _LIBC.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


def release_freed_memory() -> None:
    """Return what a large job has freed, which glibc would otherwise keep for the next one."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
