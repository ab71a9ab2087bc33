"""Running the monitor over frames, and planting faults in what the sensors report."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.recording.opening import open_log


def frames_of(setup, log):
    return list(open_log(log, setup.config, setup.robot.layout).frames())


def watch(setup, frames, requests=None):
    """Returns the last version of each alert, and the state by time in s.

    ``requests`` maps a time in s to a request, which goes into the first frame from then on.
    """
    monitor, events, states = offline_monitor(setup), [], {}
    waiting = sorted((requests or {}).items())
    for frame in frames:
        if waiting and frame.time >= waiting[0][0] * 1e9:
            frame = replace(frame, requests=(waiting.pop(0)[1],))
        events += monitor.step(frame).alerts
        states[frame.time / 1e9] = health_of(monitor)
    return final_alerts(events), states


def states_between(states, start=0.0, end=np.inf):
    return {str(state) for time, state in states.items() if start <= time < end}


def seconds_in(result, state):
    """For how long a replay's result was in this state."""
    return sum(span["end"] - span["start"] for span in result["states"] if span["state"] == state)


def edited(setup, frames, group, text, edit, start=0.0, end=np.inf):
    """The frames, with ``edit`` applied to the signals of a group whose names hold ``text``.

    ``edit`` takes and returns all rows of those signals from ``start`` to ``end`` s.
    """
    columns = [i for i, name in enumerate(setup.robot.layout.signals(group)) if text in name]
    series = [getattr(frame, group) for frame in frames]
    times = np.concatenate([part.times for part in series]) / 1e9
    rows = np.concatenate([part.rows for part in series])
    columns = [c for c in columns if not np.isnan(rows[:, c]).all()]
    chosen = ((start or -np.inf) <= times) & (times < end) & ~np.isnan(rows[:, columns]).any(axis=1)
    rows[np.ix_(chosen, columns)] = edit(rows[np.ix_(chosen, columns)])
    pieces = np.split(rows, np.cumsum([len(part.times) for part in series])[:-1])
    return [
        replace(frame, **{group: part._replace(rows=piece)})
        for frame, part, piece in zip(frames, series, pieces, strict=True)
    ]


def frozen(rows):
    return rows[len(rows) // 2]


def zero(rows):
    return 0 * rows


def noise(rows):
    """White noise with each signal's own mean and scatter."""
    return np.random.default_rng(0).normal(rows.mean(axis=0), rows.std(axis=0), rows.shape)


def shifted_quaternion(shift):
    """Roll, pitch and yaw, as they come out if the quaternion is read ``shift`` columns off."""

    def edit(angles):
        quaternions = Rotation.from_euler("xyz", angles).as_quat()
        return Rotation.from_quat(np.roll(quaternions, shift, axis=1)).as_euler("xyz")

    return edit
