"""Which of a bag's topics are a range sensor and a camera."""

from pathlib import Path

from gap_monitor.config.perception import CLOUD, COMPRESSED, IMAGE, SCAN
from gap_monitor.io.logs.storage import channels_of, storage_files
from gap_monitor.tools.init.draft import Draft, Guess, SourceDraft, alternatives, guess_if


def draft_sensors(bag: Path, draft: Draft) -> None:
    """Fill in ``perception`` with at most one camera and one range sensor.

    A range sensor is drafted only if the bag has a static TF topic to give its pose.
    """
    types = {name: channel.type for name, channel in channels_of(storage_files(bag), []).items()}
    # A derived topic, such as a filtered scan, tends to have a longer name than the sensor's.
    names = sorted(types, key=lambda name: (len(name), name))

    def topics_of(*message_types: str) -> list[str]:
        return [name for wanted in message_types for name in names if types[name] == wanted]

    static_tf = [name for name in names if name.endswith("tf_static")]
    ranges = topics_of(SCAN, CLOUD) if static_tf else []
    cameras = [name for name in topics_of(IMAGE, COMPRESSED) if "depth" not in name.lower()]
    section: dict[str, object] = {}
    if ranges:
        section["range"] = _first_of(ranges, types)
    if cameras:
        section["camera"] = _first_of(cameras, types)
    if ranges and static_tf[0] != "/tf_static":
        section["tf"] = static_tf[0].removesuffix("_static").lstrip("/")
    draft.perception = section or None


def _first_of(topics: list[str], types: dict[str, str]) -> SourceDraft | Guess[SourceDraft]:
    source = SourceDraft(topics[0].lstrip("/"), types[topics[0]].rpartition("/")[2])
    return guess_if(source, alternatives(topics))
