"""Loading Python functions that a config names. Use only once the user has allowed code."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from gap_monitor.utils.errors import InputError, one_line, unknown

#: Each ``module:function`` that was loaded, with the hash that it had then. Python imports a module
#: once, so after an edit of its file, a long-lived process still runs the old code.
_IMPORTED: dict[str, tuple[Callable[..., Any], str]] = {}


def load_function(key: str, target: str) -> tuple[Callable[..., Any], str]:
    """The function ``module:function`` or ``file.py:function``, and a hash of its source.

    ``key`` is the config key that names it, for error messages.
    """
    location, _, name = target.rpartition(":")
    try:
        module = _import(location)
    except (Exception, SystemExit) as error:
        problem = f"{type(error).__name__}: {one_line(error)}"
        raise InputError(f"{key}: importing {location} failed with {problem}") from None
    function = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{key}: {unknown('function', name, _public_functions(module))}")
    file = getattr(module, "__file__", None)
    source = Path(file).read_bytes() if file else location.encode()
    source_hash = hashlib.sha256(source + name.encode()).hexdigest()
    if location.endswith(".py"):
        return function, source_hash
    if target not in _IMPORTED or _IMPORTED[target][0] is not function:
        _IMPORTED[target] = function, source_hash
    return _IMPORTED[target]


def _import(location: str) -> ModuleType:
    if not location.endswith(".py"):
        return importlib.import_module(location)
    spec = importlib.util.spec_from_file_location(f"_gap_monitor_{Path(location).stem}", location)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def _public_functions(module: ModuleType) -> list[str]:
    members = vars(module).items()
    return [name for name, value in members if callable(value) and not name.startswith("_")]


def not_allowed(key: str, target: str | None) -> InputError:
    """The refusal of code that the config names under ``key``."""
    return InputError(
        f"{key} would run Python code ({target}). "
        "If you trust it, pass --allow-code (allow_code:=true to ros2 launch)"
    )
