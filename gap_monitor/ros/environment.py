"""Whether ROS 2 is there, and keeping a process away from real robots. Imports no ROS itself."""

import os
import secrets
import tempfile
from contextlib import suppress
from importlib import import_module

from gap_monitor.utils.errors import InputError, one_line


def why_unavailable() -> str | None:
    """The reason why rclpy or this package's messages cannot be used, or None if both can."""
    try:
        import_module("rclpy.node")
    except ImportError as error:
        return f"rclpy cannot be imported ({one_line(error)})"
    try:
        import_module("gap_monitor.msg").GapTick.__class__.__import_type_support__()
    except Exception:  # rosidl raises a class of its own for libraries that it cannot load.
        return "gap_monitor's messages are not built or not sourced"
    return None


def require() -> None:
    """Raises ``InputError`` unless a node can start."""
    if reason := why_unavailable():
        raise InputError(
            f"this command needs ROS 2, but {reason}. pip does not install the node: it is built "
            "from a clone (docs/install.md). With ROS 2: colcon build, then source "
            "install/setup.bash. On x86-64 Linux without it: make setup, then .venv/bin/gap-monitor"
        )
    _find_log_folder()


def _find_log_folder() -> None:
    """Point ``ROS_LOG_DIR`` at a writable folder, a temporary one if necessary.

    ROS 2 does not start without a log folder, and a service's user may have no writable home.
    """
    home = os.environ.get("ROS_HOME") or "~/.ros"
    folder = os.path.expanduser(os.environ.get("ROS_LOG_DIR") or os.path.join(home, "log"))
    if not folder.startswith("~"):
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        folder = tempfile.mkdtemp(prefix="gap_monitor_log_")
    os.environ["ROS_LOG_DIR"] = folder
    if os.path.expanduser(home).startswith("~"):  # The user has no home path, as in a container.
        os.environ["ROS_HOME"] = folder


#: Domains that a demo or a test may pick: above those that robots commonly use, and with DDS ports
#: below the ephemeral range.
_SPARE_DOMAINS = range(30, 100)


def isolate(domain: int | None = None) -> None:
    """Confine this process and its children to this computer, in a domain of their own."""
    if domain is None:
        free = [n for n in _SPARE_DOMAINS if str(n) != os.environ.get("ROS_DOMAIN_ID")]
        domain = secrets.choice(free)
    os.environ["ROS_DOMAIN_ID"] = str(domain)
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI"):
        os.environ.pop(name, None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    else:
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
