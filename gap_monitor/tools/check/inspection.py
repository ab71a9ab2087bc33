"""The preflight's checks of the config against a few seconds of the robot's data."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.learner import BaselineLearner
from gap_monitor.checks.policy.check import PolicyCheck
from gap_monitor.checks.policy.comparison import PolicyComparison
from gap_monitor.checks.streams.base_motion import BaseMotionCheck
from gap_monitor.checks.streams.topics import RATE_TOLERANCE
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.channels import ChannelErrors, channel_errors
from gap_monitor.monitor.setup import Setup
from gap_monitor.signals.frame import Frame
from gap_monitor.signals.time import SECOND
from gap_monitor.tools.check.agents import AgentCounts
from gap_monitor.tools.check.alerts import AlertJudge
from gap_monitor.tools.check.columns import column_items
from gap_monitor.tools.check.excerpt import ExcerptKeeper
from gap_monitor.tools.check.items import ItemLevel, PreflightItem
from gap_monitor.tools.check.keys import ConfigKeys, Mapped
from gap_monitor.tools.check.mechanics import contact_items, kind_items, turning_items
from gap_monitor.tools.check.ranges import SignalRanges
from gap_monitor.tools.check.trials import GOOD_MISFIT, SettingTrials
from gap_monitor.twin.anatomy.kinds import examine
from gap_monitor.utils.jit import Floats

#: The robot's pose is kept this often, in ns, and this many of the newest are kept.
POSE_INTERVAL = SECOND // 4
#: A silence of this many s and control periods is a pause, as between two runs, and no low rate.
MIN_PAUSE = 5.0
MIN_PAUSE_PERIODS = 20
MAX_POSES = 400
#: A robot has moved if a position has spanned this many rad or m.
MIN_TRAVEL = 0.05

#: With a problem under one of these, the data are misread, and no other setting is tried on them.
_SPOILING_CHECKS = ("units", "frames", "sensing", "topics")


class DataInspection:
    """Runs the monitor over frames, and keeps what the preflight needs beside its alerts."""

    def __init__(self, setup: Setup, mapped: Mapped = Mapped.BY_TOPICS) -> None:
        layout = setup.robot.layout
        self._setup = setup
        self.monitor = offline_monitor(setup, BaselineLearner(None))
        self._keys = ConfigKeys(setup.config, layout, mapped)
        self._excerpt = ExcerptKeeper(self.monitor)
        self._poses: deque[Floats] = deque(maxlen=MAX_POSES)
        self._next_pose = 0  # ns
        self.last_goal = np.full(len(layout.goal), np.nan)
        self._alerts: dict[int, Alert] = {}
        self._unfit_ids: set[int] = set()  # Of the alerts that no healthy robot can have.
        self._message_counts = np.zeros(len(setup.config.sources))
        self._has_come = np.zeros(len(setup.config.sources), bool)
        self._seconds = 0.0  # Time from the first state sample to the last.
        self._paused_seconds = 0.0  # Of those, the ones in pauses of the state.
        self._ranges = SignalRanges(setup.robot, self._keys)
        self._agents = AgentCounts(setup.config.agents) if setup.config.agents else None

    def feed(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            tick = self.monitor.step(frame)
            self._alerts |= {alert.id: alert for alert in tick.alerts}
            self._excerpt.add(tick)
            if tick.prediction and frame.time >= self._next_pose:
                self._poses.append(self.monitor.buffers.readings.copy())
                self._next_pose = frame.time + POSE_INTERVAL
            self._unfit_ids.update(alert.id for alert in self.monitor.alerts.ruling_out_health)
            self._has_come |= frame.topics.counts > 0
            if self._seconds or frame.time:  # Rates leave out messages from before time 0.
                self._message_counts += frame.topics.counts
            if frame.has_state:
                gap = frame.time / SECOND - self._seconds
                if gap > max(MIN_PAUSE, MIN_PAUSE_PERIODS / self._setup.config.rate):
                    self._paused_seconds += gap
                self._seconds = frame.time / SECOND
            if len(frame.goal.rows):
                self.last_goal = frame.goal.rows[-1]
            self._ranges.add(frame)
            if self._agents:
                self._agents.add(frame)

    def channels(self) -> dict[str, ChannelErrors]:
        return channel_errors(self.monitor)

    def items(self) -> list[PreflightItem]:
        """The preflight's items for the data fed so far.

        A check that has a warning or a problem is not also reported as passed.
        """
        items = [*self._rate_items(), *self._idle_items(), *self._ranges.items()]
        items += self.alert_items()
        items += list(self._model_items(items))
        faulted = {item.check for item in items if item.level is not ItemLevel.OK}
        items += [item for item in self._items_if_no_fault() if item.check not in faulted]
        items += self._agents.items() if self._agents else ()
        return [*items, _skill_item(self.channels())] if self._setup.config.command else items

    def alert_items(self) -> list[PreflightItem]:
        """An item for each cause and place: of its first alert, or of a worse one."""
        model, channels = self._setup.robot.model, self.channels()
        skills = [
            errors.has_skill for name, errors in channels.items() if name.endswith("/position")
        ]
        judge = AlertJudge(
            keys=self._keys,
            seconds=self._seconds,
            mass=float(model.body_mass[model.body_weldid > 0].sum()),
            tracks_positions=2 * sum(skills) > len(skills),
            unfit_ids=self._unfit_ids,
        )
        items: dict[tuple[str, str], PreflightItem] = {}
        for alert in self._alerts.values():
            item = judge.item(alert)
            first = items.setdefault((alert.cause, alert.where), item)
            if item.level is ItemLevel.PROBLEM and first.level is not ItemLevel.PROBLEM:
                items[alert.cause, alert.where] = item
        return list(items.values())

    def _model_items(self, others: list[PreflightItem]) -> Iterator[PreflightItem]:
        """What the model and trials of other settings show, beside the ``others`` found so far."""
        config, robot = self._setup.config, self._setup.robot
        anatomy = examine(robot.model) if robot.model.njnt else None
        items = contact_items(config, robot, self._poses)
        if not any(item.check == "units" for item in others):  # Else the turn rate may be misread.
            items += turning_items(config, robot, self._poses)
        items += kind_items(config, robot, anatomy) if anatomy else ()
        yield from items
        moments = self._excerpt.moments
        if not (moments and self.channels()):
            return
        delays = [a.estimate for a in self._alerts.values() if a.cause == "command_delay"]
        trials = SettingTrials(config, robot, moments, delays[-1] if delays else None)
        if trials.misfit > GOOD_MISFIT:
            mistakes = list(column_items(robot.layout, moments, self._keys))
            items += mistakes
            yield from mistakes
        # A fault that is known would spoil a trial. A fitted cause may only stand in for a setting.
        items += [item for item in others if item.check in _SPOILING_CHECKS]
        if all(item.level is not ItemLevel.PROBLEM for item in items):
            yield from trials.items(has_legs=bool(anatomy and anatomy.legs))

    def _rate_items(self) -> Iterator[PreflightItem]:
        config = self._setup.config
        for i, source in enumerate(config.sources):
            count = float(self._message_counts[i])
            rate = count / max(self._seconds - self._paused_seconds, 1e-9)
            topic = f"{source.topic} ({source.GROUP})"
            if not self._has_come[i] and source.GROUP in ("state", "command"):
                is_of_object = getattr(source, "body", "base") != "base"  # It may be out of sight.
                level = ItemLevel.WARNING if is_of_object else ItemLevel.PROBLEM
                remedy = "Check the topic's name, and that the robot is under control."
                key = self._keys.of_source(source, "topic")
                yield PreflightItem("topics", level, f"Nothing came on {topic}", remedy, key)
            elif source is config.state[0] and rate * RATE_TOLERANCE < config.rate:
                text = f"{topic} comes at {rate:.3g} Hz, but rate is {config.rate:g}"
                remedy = "Publish it faster, or lower rate."
                yield PreflightItem.problem("rates", text, remedy, ("rate",))
            elif count > 1:
                yield PreflightItem.ok("rates", f"{topic} comes at {rate:.3g} Hz")

    def _idle_items(self) -> Iterator[PreflightItem]:
        """Warnings that the robot was not at work while the data was taken."""
        config = self._setup.config
        if config.goal and np.isnan(self.last_goal).all():
            remedy = "Send one while the check runs, or publish it as transient local."
            yield PreflightItem.warning("topics", f"No goal came on {config.goal.topic}", remedy)
        if config.modes and config.command and not self.channels():
            text = f"The robot was in mode {self.monitor.modes.name}, where the twin does not run"
            remedy = "Check while the robot works, and compare modes."
            yield PreflightItem.warning("modes", text, remedy, ("modes",))
        travels = self._ranges.state_travels()
        if not any(
            travel > MIN_TRAVEL
            for name, travel in zip(self._setup.robot.layout.state, travels, strict=True)
            if name.endswith("/position") or name.startswith("base/")
        ):
            text = (
                "The robot hardly moved, so signs, units, the joints' order and gains are untested"
            )
            yield PreflightItem.warning("motion", text, "Check again while it moves.")

    def _items_if_no_fault(self) -> Iterator[PreflightItem]:
        """The item that each check shows if it found no fault: passed, or not testable."""
        layout = self._setup.robot.layout
        if layout.joints:
            yield PreflightItem.ok("names", f"All of {len(layout.joints)} joints are reported")
        text = "No position is out of range, or at odds with a velocity"
        yield PreflightItem.ok("units", text)
        if "base/orientation_z" in layout.state:
            yield _frames_item(self.monitor.check(BaseMotionCheck))
        if comparison := self.monitor.check(PolicyCheck).comparison:
            yield _contract_item(comparison)


def _frames_item(check: BaseMotionCheck) -> PreflightItem:
    if check.has_turned:
        return PreflightItem.ok("frames", "The base's pose and velocities agree")
    text = "The base's frames are not yet testable"
    return PreflightItem.warning("frames", text, "Turn the robot by 30 degrees or more.")


def _contract_item(comparison: PolicyComparison) -> PreflightItem:
    if needs := comparison.missing_input:
        return PreflightItem.warning("contract", "The policy is not testable", f"It needs {needs}.")
    errors = comparison.command_errors()
    text = f"The commands are the policy's, to {errors.max:.2g} over {errors.steps} steps"
    return PreflightItem.ok("contract", text)


def _skill_item(channels: dict[str, ChannelErrors]) -> PreflightItem:
    if not channels:
        remedy = "It needs state and commands together, for longer than twin.horizon."
        key = ("twin", "horizon")
        return PreflightItem.problem("skill", "The twin predicted nothing", remedy, key)
    unskilled = [name for name, errors in channels.items() if not errors.has_skill]
    if unskilled:
        text = f'The twin is no better than "nothing changes" on {", ".join(unskilled)}'
        remedy = "Check the gains and twin.command_delay, on a log in which the robot moves."
        return PreflightItem.warning("skill", text, remedy)
    text = f'The twin beats "nothing changes" on all {len(channels)} channels'
    return PreflightItem.ok("skill", text)
