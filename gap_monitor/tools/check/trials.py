"""Trials of other settings. A setting is wrong if another makes a poor twin a good one.

A real robot differs from its model in many small ways at once, which no one setting mends. So
however large its gap, it fails no trial.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import compress, permutations
from typing import NamedTuple

import numpy as np

from gap_monitor.config.schema import Config
from gap_monitor.monitor.buffers import SignalBuffers
from gap_monitor.monitor.prediction import PredictionStage
from gap_monitor.signals.frame import Series
from gap_monitor.tools.check.excerpt import Moment
from gap_monitor.tools.check.items import PreflightItem
from gap_monitor.twin import residuals
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.errors import InputError

#: A twin's *misfit* is its rms error over that of "nothing changes", on its worst quantity. Up to
#: this it is a good twin. A setting must bring the misfit down to it, and by ``MIN_GAIN`` times.
GOOD_MISFIT = 0.3
MIN_GAIN = 2.5
#: Other gains can hide a healthy servo's lag, so they are tried only from this misfit on.
GAINS_MISFIT = 0.5
#: No twin is good on the ground, so a floating base need only divide the misfit by this.
MIN_FLOATING_GAIN = 1.5
#: Beside an industrial arm's servos any twin is poor. One that sags is this many times worse.
MIN_SAG_GAIN = 6.0
#: A quantity that changes by less than this within the horizon, in SI units, is at rest.
MIN_CHANGE = 1e-3
#: Gains and lengths are wrong only if they are off by more than these factors.
MIN_GAIN_FACTOR = 1.5
MIN_LENGTH_FACTOR = 1.15
#: A search multiplies a setting by this at first, and takes its square root when no step helps.
FIRST_STEP = 2.0
LAST_STEP = 1.05
#: The most runs of a search, and the share of the misfit that a step must remove.
MAX_RUNS = 24
MIN_PROGRESS = 0.05
#: Every order of this many rotors is tried. Of more, only those that turn or mirror the list.
MAX_PERMUTED_ROTORS = 4

#: New values of config keys, by section.
Changes = Mapping[str, Mapping[str, object]]


class _Candidate(NamedTuple):
    check: str
    key: tuple[str, str]
    remedy: str
    misfit: float
    is_decisive: bool = False  # Whether it counts even if it leaves the twin poor.


class SettingTrials:
    """Reruns an excerpt with the step twins of other configs.

    ``delay`` is the command delay, in s, that the diagnosis has found, if it has found one.
    """

    def __init__(
        self, config: Config, robot: Robot, moments: list[Moment], delay: float | None
    ) -> None:
        self._robot, self._moments = robot, moments
        self._config = _changed(config, {"twin": {"command_delay": delay}}) if delay else config
        is_measured = np.isfinite(moments[-1].readings)
        self._measured = list(compress(robot.layout.state, is_measured))
        self.misfit = self._run({})

    def items(self, *, has_legs: bool) -> list[PreflightItem]:
        """A problem for the setting that mends the twin best, if any does."""
        if not GOOD_MISFIT < self.misfit < math.inf:
            return []
        for candidates in (self._switches(has_legs), self._sizes()):
            best = min(filter(self._mends, candidates), key=lambda c: c.misfit, default=None)
            if best:
                text = (
                    f'The twin\'s error is {self.misfit:.0%} of that of "nothing changes", '
                    f"but {best.misfit:.0%} with another {'.'.join(best.key)}"
                )
                return [PreflightItem.problem(best.check, text, best.remedy, best.key)]
        return []

    def _mends(self, candidate: _Candidate) -> bool:
        if candidate.is_decisive:
            return candidate.misfit * MIN_FLOATING_GAIN < self.misfit
        return candidate.misfit < min(GOOD_MISFIT, self.misfit / MIN_GAIN)

    def _switches(self, has_legs: bool) -> Iterator[_Candidate]:
        """The settings that have only a few values."""
        config, robot = self._config, self._robot
        if len(robot.actuation.joints.ids):
            compensates = not config.actuators.gravity_compensation
            switched = self._with("actuators", "gravity_compensation", compensates)
            yield switched._replace(is_decisive=switched.misfit * MIN_SAG_GAIN < self.misfit)
            if not config.drive and (has_legs or robot.base):
                floating = self._with("base", "floating", not robot.base)
                yield floating._replace(is_decisive=not robot.base)
        if config.drive and config.drive.is_steered:
            yield self._with(
                "drive", "steered", "rear" if config.drive.steered == "front" else "front"
            )
        if config.rotors and robot.actuation.rotors and not robot.actuation.rotors.by_rates:
            yield from self._rotor_layouts(config.rotors.at, config.rotors.spin)

    def _with(self, section: str, key: str, value: object) -> _Candidate:
        misfit = self._run({section: {key: value}})
        return _Candidate(section, (section, key), f"Set it to {str(value).lower()}.", misfit)

    def _rotor_layouts(self, at: tuple[str, ...], spin: tuple[float, ...]) -> Iterator[_Candidate]:
        count = len(at)
        orders = [tuple(np.roll(range(count), i)[::way]) for i in range(count) for way in (1, -1)]
        for order in permutations(range(count)) if count <= MAX_PERMUTED_ROTORS else orders:
            names = tuple(at[i] for i in order)
            for spins in {tuple(sign * int(spin[i]) for i in order) for sign in (1, -1)}:
                misfit = self._run({"rotors": {"at": names, "spin": spins}})
                if names == at:
                    key, remedy = "spin", f"Set it to {list(spins)}."
                else:
                    key = "at"
                    remedy = f"The commands are for {', '.join(names)}, which spin {list(spins)}."
                yield _Candidate("rotors", ("rotors", key), remedy, misfit)

    def _sizes(self) -> Iterator[_Candidate]:
        """The settings that are numbers."""
        drive, servos = self._config.drive, self._robot.actuation.joints
        sends_gains = any(name.endswith("/kp") for name in self._robot.layout.command)
        if (servos.kp.any() or servos.kd.any()) and not sends_gains and self.misfit > GAINS_MISFIT:

            def gains(kp: float, kd: float) -> Changes:
                return {"actuators": {"kp": tuple(kp * servos.kp), "kd": tuple(kd * servos.kd)}}

            (kp, kd), misfit = self._search(gains, [(1, 0), (0, 1), (1, 1)])
            if max(kp, kd, 1 / kp, 1 / kd) > MIN_GAIN_FACTOR:
                key = "kp" if max(kp, 1 / kp) > MIN_GAIN_FACTOR else "kd"
                remedy = f"The robot has about {kp:.2g} times this kp, and {kd:.2g} times this kd."
                yield _Candidate("actuators", ("actuators", key), remedy, misfit)
        if drive and (wheelbase := drive.wheelbase):
            (factor,), misfit = self._search(
                lambda factor: {"drive": {"wheelbase": factor * wheelbase}}, [(1,)]
            )
            if max(factor, 1 / factor) > MIN_LENGTH_FACTOR:
                remedy = f"The robot turns as if it were {factor * wheelbase:.2g} m."
                yield _Candidate("drive", ("drive", "wheelbase"), remedy, misfit)

    def _search(
        self, changes: Callable[..., Changes], directions: list[tuple[int, ...]]
    ) -> tuple[list[float], float]:
        """The factors that minimize the misfit, and that misfit, by a compass search."""
        moves = np.concatenate([directions, np.negative(directions)])
        factors, misfit, step, runs = np.ones(moves.shape[1]), self.misfit, FIRST_STEP, 0
        while step > LAST_STEP and runs < MAX_RUNS:
            for index, move in enumerate(moves):
                trial, runs = factors * step**move, runs + 1
                if (new := self._run(changes(*trial))) < (1 - MIN_PROGRESS) * misfit:
                    factors, misfit, moves = trial, new, np.roll(moves, -index, axis=0)
                    break
            else:
                if misfit > self.misfit / MIN_FLOATING_GAIN and step < FIRST_STEP:
                    break  # The setting has little to do with the gap.
                step = math.sqrt(step)
        return factors.tolist(), misfit

    def _run(self, changes: Changes) -> float:
        """The misfit under these changes; infinite if there can be no such twin."""
        config = _changed(self._config, changes)
        try:
            robot = Robot(config, self._robot.description)
        except InputError:
            return math.inf
        old, new = self._robot.layout, robot.layout
        measured = self._measured
        if not set(measured) <= set(new.state) or len(new.command) != len(old.command):
            return math.inf
        sources, targets = old.columns("state", measured), new.columns("state", measured)
        buffers = SignalBuffers(config, new, robot.command_delay)
        predictor = PredictionStage(config, robot)
        for moment in self._moments:
            frame = moment.frame
            rows = np.full((len(frame.state.times), len(new.state)), np.nan)
            rows[:, targets] = frame.state.rows[:, sources]
            frame = replace(frame, state=Series(frame.state.times, rows))
            buffers.extend(frame)
            before = predictor.error_sums.copy()
            if predictor.step(frame, buffers.commands, buffers.rate_meter.rates).error:
                return math.inf
            if not moment.was_predicted:
                predictor.error_sums[:] = before
        return _misfit(robot, predictor)


def _misfit(robot: Robot, predictor: PredictionStage) -> float:
    """Each quantity, such as the joints' velocity, is pooled over its channels.

    The base's z axis counts by itself, as its yaw and its height have causes of their own.
    """
    totals: dict[tuple[str, bool, bool], list[int]] = {}
    for column, signal in enumerate(robot.signals):
        if signal.force_unit and signal.kind in (residuals.POSITION, residuals.VELOCITY):
            quantity = signal.unit, signal.name.startswith("base/"), signal.name.endswith("_z")
            totals.setdefault(quantity, []).append(column)
    ratios = []
    for columns in totals.values():
        sums = predictor.error_sums[:, columns].sum(axis=1)
        if sums[residuals.HOLD_SQUARES] > sums[residuals.COUNT] * MIN_CHANGE**2:
            ratios.append(math.sqrt(sums[residuals.SQUARES] / sums[residuals.HOLD_SQUARES]))
    return max(ratios, default=math.inf)


def _changed(config: Config, changes: Changes) -> Config:
    sections = {
        name: getattr(config, name).model_copy(update=values) for name, values in changes.items()
    }
    return config.model_copy(update={"calibration": None, **sections})
