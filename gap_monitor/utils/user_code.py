"""Python functions that a config names. Call this only once the user has allowed code."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gap_monitor.utils.errors import InputError, one_line, unknown


def load_function(key: str, target: str) -> tuple[Callable[..., Any], str]:
    """``module:function`` or ``file.py:function``, and a hash of its source."""
    where, _, name = target.rpartition(":")
    try:
        if where.endswith(".py"):
            spec = importlib.util.spec_from_file_location(f"_gap_monitor_{Path(where).stem}", where)
            assert spec is not None
            assert spec.loader is not None
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(where)
    except (Exception, SystemExit) as error:
        problem = f"{type(error).__name__}: {one_line(error)}"
        raise InputError(f"{key}: importing {where} failed with {problem}") from None
    function = getattr(module, name, None)
    if not callable(function):
        valid = [own for own, value in vars(module).items() if callable(value) and own[0] != "_"]
        raise InputError(f"{key}: {unknown('function', name, valid)}")
    file = getattr(module, "__file__", None)
    source = Path(file).read_bytes() if file else where.encode()
    return function, hashlib.sha256(source + name.encode()).hexdigest()
