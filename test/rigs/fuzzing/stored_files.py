"""Fuzz targets for the files that the monitor itself writes."""

import json
import shutil
from dataclasses import replace

from gap_monitor.io.messages.definitions import typestore
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.accepted import load_accepted
from gap_monitor.recording.events import encode_result
from gap_monitor.recording.opening import open_log
from gap_monitor.recording.replay_file import FRAME_TYPE, ReplayWriter, frame_message
from gap_monitor.recording.replay_log import ReplayPart
from rigs.fuzzing.harness import (
    STORED,
    damaged_json,
    encodable,
    replay_to_json,
    run_command,
    write_text,
)
from rigs.leg import Rig, record
from rigs.mutating import mutated_bytes, mutated_text


def episode_records(folder):
    """Stored episode records, for ``report``."""
    first, *rest = (STORED / "records.jsonl").read_text().splitlines()

    def attempt(rng):
        lines = [damaged_json(rng, json.loads(first)), *rest[: rng.randrange(2)]]
        file = write_text(folder / "records.jsonl", "\n".join(lines))
        options = ["--json"] if rng.randrange(2) else []
        run_command("report", file, "--html", folder / "a.html", *options)

    return attempt


def alert_lines(folder):
    """Stored alerts beside records, for ``report``."""
    (folder / "records.jsonl").write_text((STORED / "records.jsonl").read_text())
    lines = (STORED.parent / "alerts_1.jsonl").read_text().splitlines()

    def attempt(rng):
        version = {"version": rng.choice([1, 1, 1, 2])}
        damaged = [damaged_json(rng, json.loads(line) | version) for line in lines]
        write_text(folder / "alerts.jsonl", "\n".join([*lines, *damaged]))
        run_command("report", folder)

    return attempt


def replay_bytes(folder):
    """The bytes of a stored replay."""
    setup = Setup.load(STORED / "leg.yaml")
    content = min(STORED.glob("replays/*")).read_bytes()

    def attempt(rng):
        (folder / "a.mcap").write_bytes(mutated_bytes(rng, content))
        list(open_log(folder / "a.mcap", setup.config, setup.robot.layout).frames())

    return attempt


def _with_fields(entry, **fields):
    frame = replace(typestore().deserialize_cdr(entry.raw, FRAME_TYPE), **fields)
    return entry._replace(raw=bytes(typestore().serialize_cdr(frame, FRAME_TYPE)))


def replay_content(folder):
    """What a replay holds, in a file whose checksums are right."""
    rig = Rig(folder).configure(episodes={"duration": 0.5})
    rig.replay(record(0.8), out=folder / "out")
    setup = rig.setup()
    part = ReplayPart.of(max(folder.glob("out/replays/*")))
    layout = setup.robot.layout
    snapshot = json.loads(part.attachment("snapshot", []))
    frames = list(open_log(part.path, setup.config, layout).frames())[:6]
    stored = open_log(STORED, setup.config, layout).frames()
    verdicts = [json.loads(encode_result(result)) for frame in stored for result in frame.results]
    requests = [["start", "a"], ["end", "success"], ["acknowledge", 1]]
    requests.append(["accept", json.loads((STORED / "accepted.json").read_text())["gaps"]])

    def attempt(rng):
        damage = rng.choice(("metadata", "snapshot", "verdicts", "requests", "bytes"))
        metadata = dict(part.about)
        if damage == "metadata":
            for key, text in part.about.items():
                if key != "shape":
                    metadata[key] = encodable(mutated_text(rng, text))
        snapshot_text = (
            damaged_json(rng, snapshot) if damage == "snapshot" else json.dumps(snapshot)
        )
        entries = [frame_message(frame) for frame in frames]
        if damage in ("verdicts", "requests"):
            event = damaged_json(rng, rng.choice(verdicts if damage == "verdicts" else requests))
            entries[1] = _with_fields(entries[1], **{damage: [encodable(event)]})
        if damage == "bytes":
            entries[2] = entries[2]._replace(raw=mutated_bytes(rng, entries[2].raw))
        file = folder / "a.mcap"
        file.unlink(missing_ok=True)
        attachments = {"snapshot": encodable(snapshot_text)}
        writer = ReplayWriter(file, setup.config, layout, metadata, attachments, 0)
        for entry in entries:
            writer.write(entry)
        writer.close()
        replay_to_json(setup, file)

    return attempt


def baseline(folder):
    """A baseline file. The node's ``learned.json`` is one too."""
    setup = Setup.load(STORED / "leg.yaml")
    log = Rig(folder).log(record(0.3))
    tree = json.loads((STORED / "baseline.json").read_text())
    tree["standing"] = [{"key": "command_delay", "sizes": [0.02]}]

    def attempt(rng):
        file = write_text(folder / "a.json", damaged_json(rng, tree))
        replay_to_json(setup.with_baseline(file), log)

    return attempt


def accepted(folder):
    """The file of accepted gaps."""
    tree = json.loads((STORED / "accepted.json").read_text())
    return lambda rng: load_accepted(write_text(folder / "a.json", damaged_json(rng, tree)))


def calibration(folder):
    """The calibration that ``fit`` writes."""
    shutil.copytree(STORED / "fit", folder, dirs_exist_ok=True)
    tree = json.loads((folder / "calibration.json").read_text())
    log = Rig(folder).log(record(0.2))

    def attempt(rng):
        write_text(folder / "calibration.json", damaged_json(rng, tree))
        replay_to_json(Setup.load(folder / "config.yaml"), log)

    return attempt
