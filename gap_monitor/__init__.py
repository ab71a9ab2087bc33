"""A sim-to-real gap monitor. The names in ``__all__`` are public; all else is internal."""

import os
import sys

# ``python -m gap_monitor`` puts the working folder first on the path, where anyone's ``yaml.py``
# would run as a library. This file is the first that can take it off, before any other import.
if sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)] in (__name__, f"-m{__name__}"):
    sys.path[:1] = [first for first in sys.path[:1] if os.path.relpath(first) != os.curdir]

from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

# The generated ``gap_monitor.msg`` lives in the colcon install tree, not beside this file.
__path__ = extend_path(__path__, __name__)

# ONNX Runtime would report its use to its maker. A robot's monitor sends nothing anywhere.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["Engine", "InputError", "__version__", "replay"]

from gap_monitor.utils.errors import InputError
from gap_monitor.version import __version__

if TYPE_CHECKING:
    from gap_monitor.api import Engine, replay


def __getattr__(name: str) -> Any:
    # Late, so that a subscriber importing ``gap_monitor.msg`` does not load MuJoCo and numba.
    if name in ("Engine", "replay"):
        from gap_monitor import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
