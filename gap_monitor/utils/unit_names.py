"""The name of a unit, which is one robot of a fleet.

It is the config's ``name``. A fleet may share one config, so a node in a ROS namespace adds that:
``go1`` in ``/left`` is ``go1@/left``.
"""

import re

from gap_monitor.utils.files import digest

#: The most characters of a unit's name that are kept in its folder's name.
MAX_FOLDER_NAME = 60
_SEPARATOR = "@/"


def unit_name(name: str, namespace: str) -> str:
    """The unit that runs under the config's ``name`` in a ROS namespace, such as ``/left``."""
    namespace = namespace.strip("/")
    if namespace in ("", name) or _SEPARATOR in name:
        return name
    return f"{name}{_SEPARATOR}{namespace}"


def namespace_of(unit: str) -> str:
    """The namespace in a unit's name, without a leading slash; empty if it has none."""
    return unit.partition(_SEPARATOR)[2]


def may_be_same_unit(first: str, second: str) -> bool:
    """Whether nothing tells two names apart. A log has no namespace, so a bare name fits any."""
    first_name, _, first_namespace = first.partition(_SEPARATOR)
    second_name, _, second_namespace = second.partition(_SEPARATOR)
    namespaces = {first_namespace, second_namespace} - {""}
    return first_name == second_name and len(namespaces) <= 1


def folder_name(unit: str) -> str:
    """A folder name for ``unit`` that is safe on any file system.

    A name that had to be changed gets a hash, so that different units keep different folders.
    """
    safe = re.sub(r"[^a-z0-9_-]", "_", unit.lower())[:MAX_FOLDER_NAME]
    return safe if safe == unit else f"{safe}_{digest(unit)[:6]}"
