"""Pairs of pictures from a run: each real frame, and the twin's render of the same moment."""

from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import mujoco
from PIL import Image

from gap_monitor.checks.perception.cameras.decoding import decode_in_colour
from gap_monitor.checks.perception.common.messages import deserialize, header_stamp
from gap_monitor.checks.perception.common.robot_poses import RobotPoses
from gap_monitor.io.logs.base import Log
from gap_monitor.io.messages.cdr import BadMessageError
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.replay_log import ReplayLog
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.parallel.local import forked_imap
from gap_monitor.twin.rendering import MAX_SIDE, RenderingError, TwinCameras, View
from gap_monitor.utils.errors import InputError

#: The least ns between two pairs of one camera. Closer frames would show the same scene.
PAIR_PERIOD = SECOND // 2
MAX_PAIRS = 1000


def save_pairs(setup: Setup, log: Log, sim: Path, real: Path) -> list[str]:
    """Write the pairs to two folders, and return notes for the user. Raises ``InputError``.

    A child process renders them, as PyTorch can crash in a process that has loaded Mesa.
    """
    model = setup.perception.visual_model if setup.perception else None
    if not model:
        raise InputError("to render a run, give a perception.camera its model_camera")
    (notes,) = forked_imap(lambda _: _save_pairs(setup, model, log, sim, real), [None], 1)
    return notes


def _save_pairs(setup: Setup, model: mujoco.MjModel, log: Log, sim: Path, real: Path) -> list[str]:
    settings = {c.topic: c for c in setup.config.perception.camera if c.model_camera}
    poses, due, count = RobotPoses(setup.config, setup.robot), dict.fromkeys(settings, 0), 0
    notes: dict[str, None] = {}
    frames = log.frames_with(settings) if isinstance(log, ReplayLog) else log.frames()
    with closing(TwinCameras(model)) as cameras:
        for frame in frames:
            poses.record(frame.state, frame.stamp - frame.time)
            for topic, arrived, raw in frame.sensor_messages:
                if topic not in settings or frame.time < due[topic] or not frame.has_state:
                    continue
                if count == MAX_PAIRS:
                    return [*notes, *log.notes, f"Only the first {MAX_PAIRS} pairs were compared."]
                camera = settings[topic]
                try:
                    message = deserialize(raw, camera.type)
                    picture = Image.fromarray(decode_in_colour(message, camera.type, MAX_SIDE))
                    picture.thumbnail((MAX_SIDE, MAX_SIDE))
                    state = poses.state_at(poses.when_taken(header_stamp(message), arrived))
                    render = cameras.picture(state, View(str(camera.model_camera), *picture.size))
                except BadMessageError as error:
                    notes[f"{topic} sent {error}"] = None
                    continue
                except RenderingError as error:
                    raise InputError(str(error)) from None
                name = f"{quote(topic, safe='')} at {frame.time / SECOND:.1f} s.png"
                picture.save(real / name, compress_level=1)
                Image.fromarray(render).save(sim / name, compress_level=1)
                due[topic], count = frame.time + PAIR_PERIOD, count + 1
    if not count:
        why = next(iter(notes), "a replay has them only if episodes.record lists the topic")
        raise InputError(f"{log.path} has no usable pictures of {', '.join(settings)}: {why}")
    return [*notes, *log.notes]
