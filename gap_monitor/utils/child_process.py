"""Starting Python in another process, without importing anything from the working folder."""

import sys
from pathlib import Path


def python_command(code: str) -> list[str]:
    """The command that runs ``code`` with this copy of the package, and with ``sys`` imported."""
    package_parent = str(Path(__file__).parents[2])
    # Python 3.10 has no -P, and puts the working folder on the path as an empty entry.
    options = ["-P"] if sys.version_info >= (3, 11) else []
    set_path = f"import sys; sys.path[:] = [{package_parent!r}, *filter(None, sys.path)]"
    return [sys.executable, *options, "-c", f"{set_path}; {code}"]
