"""Running the monitor on a log as the node does, but without ROS."""

from contextlib import closing
from dataclasses import replace

from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.controls import Controls
from gap_monitor.monitor.health import health_of
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.disk_queue import DiskQueue
from gap_monitor.recording.live_recorder import LiveRecorder
from gap_monitor.recording.node_folder import NodeFolder
from gap_monitor.recording.opening import open_log


def leg_frames(rig, rows):
    setup = rig.setup()
    return open_log(rig.log(rows), setup.config, setup.robot.layout).frames()


def operate(rig, rows, actions, baseline=None, *, out="out", **options):
    """Calls ``actions[second]`` with the controls and the recorder, whose writes run at once.

    ``out`` is in the rig's folder, or None for the default. ``options`` go to ``NodeFolder``.
    With no ``rows`` the robot stays silent.

    Returns the health by time in s, and the last version of each alert.
    """
    states = {}
    alerts = {}
    requests = []
    setup = Setup.load(rig.config, (), baseline)
    with closing(NodeFolder(setup, out and rig.folder / out, **options)) as folder:
        monitor = offline_monitor(folder.setup)
        recorder = LiveRecorder(monitor, folder, DiskQueue(folder.path))
        for frame in () if rows is None else leg_frames(rig, rows):
            seconds = frame.time / 1e9
            if seconds in actions:
                actions[seconds](Controls(monitor, requests.append), recorder)
            frame = replace(frame, requests=tuple(requests))
            requests.clear()
            alerts |= {alert.id: alert.to_json() for alert in recorder.step(frame).alerts}
            states[seconds] = health_of(monitor)
        recorder.finish()
    return states, list(alerts.values())
