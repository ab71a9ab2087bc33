"""What a stretch of the robot's data says about the config."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.learner import BaselineLearner
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.checks.streams.base_motion import BaseMotionCheck
from gap_monitor.checks.streams.topics import RATE_TOLERANCE
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.channels import channel_errors
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.check.items import OK, PROBLEM, WARNING, Item

_CHECKS = {
    "sensor_scale": "units", "sensor_frame": "frames", "control_rate": "rates",
    "sensor_stale": "topics", "second_commander": "topics",
}  # fmt: skip
#: A reading this far outside its joint's range, as a share of that, is in other units.
OUT_OF_RANGE = {"state": 0.25, "command": 3.0}


class Observed:
    """Runs the monitor over frames, and keeps what the preflight needs beside its alerts."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self.monitor = setup, offline_monitor(setup, BaselineLearner(None))
        self._alerts: dict[int, Alert] = {}
        self._counts = np.zeros(len(setup.config.sources))
        self._seconds = 0.0
        layout = setup.robot.layout
        self._ranges = {g: np.full((2, len(layout.signals(g))), np.nan) for g in OUT_OF_RANGE}
        self.goal = np.full(len(layout.goal), np.nan)

    def take(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            self._alerts |= {alert.id: alert for alert in self.monitor.step(frame).alerts}
            if self._seconds or frame.time:
                self._counts += frame.topics.counts
            self._seconds = frame.time / SECOND if len(frame.state.times) else self._seconds
            self.goal = frame.goal.rows[-1] if len(frame.goal.rows) else self.goal
            for group, own in self._ranges.items():
                rows = np.concatenate([own, getattr(frame, group).rows])
                own[:] = np.fmin.reduce(rows), np.fmax.reduce(rows)

    def channels(self) -> dict[str, dict[str, Any]]:
        return {name: errors.to_json() for name, errors in channel_errors(self.monitor).items()}

    def items(self) -> list[Item]:
        found = [*self._topics(), *self._units(), *self.alerts()]
        faulted = {item.check for item in found if item.level != OK}
        found += [item for item in self._passes() if item.check not in faulted]
        return found + list(self._skill())

    def alerts(self) -> Iterator[Item]:
        """The first of each cause and place."""
        firsts = {(a.cause, a.where): a for a in reversed(self._alerts.values())}
        for alert in reversed(firsts.values()):
            text, _, remedy = alert.message.rpartition(". ")
            lasted = (alert.end or self._seconds) - alert.start
            brief = alert.kind == "data" and lasted < self._seconds / 4
            # A difference from the model is what the monitor is for, and no fault of the set-up.
            gap = alert.low is not None or alert.label == "perception"
            level = WARNING if brief or gap or alert.level == "info" else PROBLEM
            check = "gap" if gap else _CHECKS.get(alert.cause, alert.label.value)
            yield Item(check, level, text, remedy)

    def _topics(self) -> Iterator[Item]:
        config = self._setup.config
        for source, count in zip(config.sources, self._counts.tolist(), strict=True):
            rate, what = count / max(self._seconds, 1e-9), f"{source.topic} ({source.GROUP})"
            if not count and source.GROUP in ("state", "command"):
                level = PROBLEM if getattr(source, "body", "base") == "base" else WARNING
                remedy = "Check the topic's name, and that the robot is under control."
                yield Item("topics", level, f"Nothing came on {what}", remedy)
            elif source is config.state[0] and rate * RATE_TOLERANCE < config.rate:
                text = f"{what} comes at {rate:.3g} Hz, but rate is {config.rate:g}"
                yield Item("rates", PROBLEM, text, "Publish it faster, or lower rate.")
            elif count > 1:
                yield Item("rates", OK, f"{what} comes at {rate:.3g} Hz")
        if config.goal and np.isnan(self.goal).all():
            remedy = "Send one while the check runs, or publish it as transient local."
            yield Item("topics", WARNING, f"No goal came on {config.goal.topic}", remedy)
        if config.modes and not channel_errors(self.monitor):
            text = f"The robot was in mode {self.monitor.modes.name}, where the twin does not run"
            yield Item("modes", WARNING, text, "Check while the robot works, and compare modes.")

    def _units(self) -> Iterator[Item]:
        robot = self._setup.robot
        for group, margin in OUT_OF_RANGE.items():
            for name, (low, high) in zip(
                robot.layout.signals(group), self._ranges[group].T, strict=True
            ):
                part, _, quantity = name.rpartition("/")
                least, most = (0.0, 1.0) if quantity == "throttle" else (0.0, 0.0)
                if quantity == "position" and part in robot.layout.joints:
                    least, most = robot.model.joint(part).range
                if max(least - low, high - most) > margin * (most - least) > 0:
                    text = f"{group} {name} runs from {low:.3g} to {high:.3g}, "
                    text += f"but its range is {least:.3g} to {most:.3g}"
                    remedy = "Give it a unit, scale or offset; or check the order of the joints."
                    yield Item("units", PROBLEM, text, remedy)

    def _passes(self) -> Iterator[Item]:
        monitor, layout = self.monitor, self._setup.robot.layout
        if layout.joints:
            yield Item("names", OK, f"All of {len(layout.joints)} joints are reported")
        yield Item("units", OK, "Positions are within range, and agree with their velocities")
        if "base/orientation_z" in layout.state:
            if monitor.check(BaseMotionCheck).has_turned:
                yield Item("frames", OK, "The base's pose and velocities agree")
            else:
                text = "The base's frames are not yet testable"
                yield Item("frames", WARNING, text, "Turn the robot by 30 degrees or more.")
        if (check := monitor.check(PolicyCheck).comparison) and check.lacks:
            yield Item(
                "contract", WARNING, "The policy is not testable", f"It needs {check.lacks}."
            )
        elif check:
            text = "The commands are the policy's, to {max:.2g} over {steps} steps"
            yield Item("contract", OK, text.format(**check.statistics()))

    def _skill(self) -> Iterator[Item]:
        channels = self.channels()
        weak = [name for name, channel in channels.items() if not channel["has_skill"]]
        if not channels:
            remedy = "It needs state and commands together, for longer than twin.horizon."
            yield Item("skill", PROBLEM, "The twin predicted nothing", remedy)
        elif weak:
            text = f'The twin is no better than "nothing changes" on {", ".join(weak)}'
            remedy = "Check the gains and twin.command_delay, on a log in which the robot moves."
            yield Item("skill", WARNING, text, remedy)
        else:
            yield Item(
                "skill", OK, f'The twin beats "nothing changes" on all {len(channels)} channels'
            )
