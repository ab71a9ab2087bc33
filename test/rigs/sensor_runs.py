"""A monitor in the room that is run piece by piece, and whose worker or node can be restarted."""

from collections import deque
from dataclasses import replace

from gap_monitor.checks.perception.check import PerceptionCheck
from gap_monitor.checks.perception.watcher import SensorWatcher
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.requests import RestoreAlerts
from rigs.room import config_of


def during(fault, sweeps):
    """A fault for ``Room`` that lasts only so many sweeps. The room sends 6.7 a second."""
    remaining = iter(range(sweeps))
    return lambda ranges, *rest: ranges if next(remaining, None) is None else fault(ranges, *rest)


class SensorRun:
    """``seconds`` of a room. It stands between the monitor and the watcher, as the link does."""

    def __init__(self, folder, room, seconds, *overrides, scene="room.xml", is_live=False):
        self.setup = setup = Setup.load(config_of(folder, room.kind, scene), overrides)
        log = StreamLog(room.stream(seconds), seconds, setup.config, setup.robot.layout)
        self._frames = deque(log.frames())
        self._static = [m for m in self._frames[0].sensor_messages if m.topic != "sensor"]
        self._is_live = is_live
        self._requests = ()
        self._alerts = {}
        self.blind_spots = ()
        self.is_down = False  # Whether the watcher is told that the robot is down.
        self.watcher = setup.watcher()  # None while the worker is dead.
        self._build_monitor()

    def _build_monitor(self):
        self.monitor = build_monitor(
            self.setup, executor=None, sensor_watch=self, is_live=self._is_live
        )
        self.check = self.monitor.check(PerceptionCheck)

    def instruct(self, orders):
        if self.watcher:
            self.watcher.instruct(orders._replace(may_learn=orders.may_learn and not self.is_down))

    def step(self, frame, *, active):
        if self.watcher:
            self.watcher.step(frame, active=active)

    def collect(self):
        return self.watcher.collect() if self.watcher else ()

    def restart_worker(self):
        setup = self.setup
        self.watcher = SensorWatcher(
            setup.config, setup.robot, setup.perception, self.check.baselines
        )
        frame = self._frames[0]  # Latched topics come again.
        self._frames[0] = replace(frame, sensor_messages=(*self._static, *frame.sensor_messages))
        return self

    def restart_node(self, baselines=None):
        """By default, the new node has the baselines that the old one had."""
        baselines, alerts = baselines or self.check.baselines, self.monitor.alerts.to_restore()
        self._build_monitor()
        self.check.baselines = baselines
        return self.restart_worker().request(RestoreAlerts(alerts))

    def request(self, request):
        self._requests += (request,)
        return self

    def frames_until(self, time):
        while self._frames and self._frames[0].time < time * 1e9:
            yield self._frames.popleft()

    def until(self, time, change=lambda frame: frame):
        """Run up to ``time`` s, on frames that have gone through ``change``."""
        for frame in self.frames_until(time):
            tick = self.monitor.step(replace(change(frame), requests=self._requests))
            self._requests = ()
            self._alerts |= {alert.id: alert for alert in tick.alerts if alert.where == "sensor"}
            self.blind_spots = tick.results["perception"].coverage.blind_spots
        return self

    @property
    def alerts(self):
        """Every alert on the sensor so far, as it last was."""
        return list(self._alerts.values())

    @property
    def causes(self):
        return [alert.cause for alert in self.alerts]

    @property
    def open_causes(self):
        return [alert.cause for alert in self.alerts if alert.end is None]
