"""Which of a bag's topics are a range sensor and a camera."""

import re
from pathlib import Path

from gap_monitor.config.perception import CLOUD, COMPRESSED, IMAGE, SCAN
from gap_monitor.io.logs.bag import channels_of
from gap_monitor.io.logs.storage import storage_files
from gap_monitor.tools.init.text import Draft, Guess


def draft_sensors(log: Path, draft: Draft) -> None:
    """One of each, and a range sensor only if there is TF to place it."""
    channels = channels_of(storage_files(log), [])
    names = sorted(channels, key=lambda name: (len(name), name))
    static = [name for name in names if name.endswith("tf_static")]
    found: Draft = {}
    for key, types in (("range", (SCAN, CLOUD) * bool(static)), ("camera", (IMAGE, COMPRESSED))):
        fitting = [name for kind in types for name in names if channels[name].type == kind]
        if key == "camera":
            fitting = [name for name in fitting if not re.search("depth", name, re.I)]
        for name in fitting[:1]:
            entry = {"topic": name.lstrip("/"), "type": channels[name].type.rpartition("/")[2]}
            found[key] = Guess(entry, f"or {', '.join(fitting[1:4])}") if fitting[1:] else entry
    if "range" in found and static[0] != "/tf_static":
        found["tf"] = static[0].removesuffix("_static").lstrip("/")
    draft["perception"] = found or None
