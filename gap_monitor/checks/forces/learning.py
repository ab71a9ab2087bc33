"""Learning a ``ForceBaseline`` from healthy data: first each sensor's levels, then its peaks."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gap_monitor.checks.dynamics.rerun import rerun
from gap_monitor.checks.forces.accelerometer import GROSS_OFFSET, AccelerometerMeter
from gap_monitor.checks.forces.baseline import (
    AccelerometerBaseline,
    ContactBaseline,
    ContactPeaks,
    ForceBaseline,
    ToolModel,
    WeightBaseline,
    WrenchBaseline,
)
from gap_monitor.checks.forces.contacts import CONTACT_SHARE, ContactMeter, ContactStatistics
from gap_monitor.checks.forces.ticks import ForceTick
from gap_monitor.checks.forces.touch import TouchMeters
from gap_monitor.checks.forces.wrenches import (
    LASTING_BLOCKS,
    SPECIFIC_FORCE,
    WRENCH,
    tool_design,
)
from gap_monitor.config.schema import Config
from gap_monitor.signals.frame import Series
from gap_monitor.signals.time import nanoseconds
from gap_monitor.twin.parameters.scenario import Scenario, Window
from gap_monitor.twin.predictor import Prediction
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Flags, Floats

#: The percentile of the readings in contact that is a sensor's ``level``.
LEVEL_PERCENTILE = 75
#: The percentile of the readings without contact in the twin that is its ``zero``. It is low, as
#: the twin may not know of an object.
ZERO_PERCENTILE = 25
#: A reading is a contact if it lies this many times the sensor's noise above its zero.
CONTACT_SIGMAS = 10
#: The fewest ticks of anything from which it is learned.
MIN_TICKS = 10
#: A sensor is another's partner if the other has contact for this share of the time that it has.
PARTNER_SHARE = 0.9
#: The weight of the model's tool against one block of data. It decides only what the data cannot.
TOOL_PRIOR = 0.1
#: Rounds of reweighting in the tool's fit, so that a touch in the data does not move it.
TOOL_ROUNDS = 5

_Ticks = Sequence[ForceTick]


def learn_forces(config: Config, robot: Robot, windows: Sequence[Window]) -> ForceBaseline | None:
    """None for a robot with no sensor of force. Raises ``DivergedError``."""
    if not robot.force_sensors:
        return None
    ticks = [tick for window in windows for tick in _ticks_of(config, robot, window)]
    if not ticks:
        return ForceBaseline()
    learner = _Learner(config, robot, ticks)
    has_accelerometer = robot.force_sensors.declared.has_accelerometer
    return learner.touch().model_copy(
        update={"accelerometer": learner.accelerometer() if has_accelerometer else None}
    )


def _ticks_of(config: Config, robot: Robot, window: Window) -> list[ForceTick]:
    ticks = []

    def keep(time: int, readings: Series, prediction: Prediction, estimate: Floats) -> None:
        assert prediction.forces is not None
        command = window.commands[max(int(window.command_times.searchsorted(time, "right")) - 1, 0)]
        ticks.append(ForceTick.of(robot, time, readings, estimate, prediction.forces, command))

    rerun(config, Scenario.of(robot, window), window, stride=1, on_prediction=keep)
    return ticks


class _Learner:
    def __init__(self, config: Config, robot: Robot, ticks: _Ticks) -> None:
        self._config, self._robot, self._ticks = config, robot, ticks
        gaps = np.diff([tick.time for tick in ticks], prepend=0)
        # The twin settles anew in each window, so a pause of a few ticks is no break.
        self._is_after_break = (gaps <= 0) | (gaps > nanoseconds(max(0.3, 3 / config.rate)))

    def accelerometer(self) -> AccelerometerBaseline | None:
        meter, windows = AccelerometerMeter(self._robot), []
        for tick, is_after_break in zip(self._ticks, self._is_after_break, strict=True):
            if is_after_break:
                meter.reset()
            if meter.step(tick) and (window := meter.window()):
                windows.append(window)
        if not windows:
            return None
        offsets = np.array([window.offset for window in windows])
        offset = offsets.mean(axis=0)
        if np.linalg.norm(offset) > GROSS_OFFSET:  # That is a fault, and stays one.
            return None
        return AccelerometerBaseline(
            offset=offset.tolist(),
            peak_offset=np.linalg.norm(offsets - offset, axis=1).max(),
            peak_vibration=max(window.vibration for window in windows),
        )

    def touch(self) -> ForceBaseline:
        contacts = self._contact_levels()
        contacts = self._with_gains_and_lags(contacts)
        tools = self._tools(contacts)

        contact_peaks = {name: np.zeros(len(ContactStatistics._fields)) for name in contacts}
        wrench_peaks = {name: np.zeros((2, 2)) for name in tools}
        masses: dict[str, list[float]] = {name: [] for name in tools}
        weights, sliding = [], 0.0
        for meters, blocks in self._replay(contacts):
            for meter in meters.contacts:
                if meter.name in contacts:
                    peaks = contact_peaks[meter.name]
                    np.maximum(peaks, meter.statistics(contacts[meter.name]), out=peaks)
            for wrench in meters.wrenches:
                if wrench.name in blocks and wrench.name in tools:
                    lasting, brief, mass = wrench.statistics(tools[wrench.name])
                    wrench_peaks[wrench.name] = np.maximum(
                        wrench_peaks[wrench.name], [lasting, brief]
                    )
                    masses[wrench.name] += [] if mass is None else [mass]
            weights += [meters.weight] if meters.weight else []
            sliding = max(sliding, meters.footing.speed) if meters.footing else 0.0

        for name, peaks in contact_peaks.items():
            by_name = ContactStatistics(*peaks.tolist())._asdict()
            contacts[name] = contacts[name].model_copy(update={"peaks": ContactPeaks(**by_name)})
        wrenches = {
            name: WrenchBaseline(
                tool=tool,
                peak_lasting=wrench_peaks[name][0].tolist(),
                peak_brief=wrench_peaks[name][1].tolist(),
                heaviest=max(masses[name], default=None),
                usual_mass=np.median(masses[name]) if masses[name] else 0.0,
            )
            for name, tool in tools.items()
        }
        return ForceBaseline(
            contacts=contacts,
            wrenches=wrenches,
            weight=_weight(weights),
            peak_sliding=sliding or None,
        )

    def _replay(
        self, contacts: Mapping[str, ContactBaseline]
    ) -> Iterator[tuple[TouchMeters, dict[str, Floats]]]:
        """Run new meters over the data. Yields them after each tick, with the blocks it closed."""
        meters = TouchMeters(self._config, self._robot)
        for tick, is_after_break in zip(self._ticks, self._is_after_break, strict=True):
            if is_after_break:
                meters.reset()
            yield meters, meters.step(tick, contacts)

    def _contact_levels(self) -> dict[str, ContactBaseline]:
        levels: dict[str, ContactBaseline] = {}
        has_contact: dict[str, Flags] = {}
        for meter in TouchMeters(self._config, self._robot).contacts:
            pairs = [(t.measured[meter.column], t.predicted[meter.column]) for t in self._ticks]
            measured, predicted = np.transpose(pairs)
            if (is_read := ~np.isnan(measured)).sum() >= MIN_TICKS:
                levels[meter.name] = found = _levels(meter, measured[is_read], predicted[is_read])
                held = np.interp(np.arange(len(pairs)), np.flatnonzero(is_read), measured[is_read])
                if not meter.is_on_foot:  # Feet that land together in one gait do not in another.
                    has_contact[meter.name] = held - found.zero > CONTACT_SHARE * (
                        found.level or np.inf
                    )

        for name, its_contact in has_contact.items():
            partners = tuple(
                other
                for other, touches in has_contact.items()
                if other != name
                and touches.sum() >= MIN_TICKS
                and its_contact[touches].mean() > PARTNER_SHARE
            )
            levels[name] = levels[name].model_copy(update={"partners": partners})
        return levels

    def _with_gains_and_lags(
        self, contacts: Mapping[str, ContactBaseline]
    ) -> dict[str, ContactBaseline]:
        seen: dict[tuple[str, str], list[float]] = {}
        for meters, _ in self._replay(contacts):
            for meter in meters.contacts:
                for key, value in ("gain", meter.gain), ("lag", meter.lag):
                    if value is not None:
                        seen.setdefault((meter.name, key), []).append(value)
        updated = dict(contacts)
        for (name, key), values in seen.items():
            updated[name] = updated[name].model_copy(update={key: float(np.median(values))})
        return updated

    def _tools(self, contacts: Mapping[str, ContactBaseline]) -> dict[str, ToolModel]:
        free: dict[str, list[Floats]] = {}
        for meters, blocks in self._replay(contacts):
            for wrench in meters.wrenches:
                if wrench.name in blocks and wrench.is_free:
                    free.setdefault(wrench.name, []).append(wrench.free_blocks[-1].copy())
        return {
            wrench.name: _fit_tool(np.array(free[wrench.name]), wrench.tool_mass)
            for wrench in TouchMeters(self._config, self._robot).wrenches
            if len(free.get(wrench.name, ())) > LASTING_BLOCKS
        }


def _levels(meter: ContactMeter, measured: Floats, predicted: Floats) -> ContactBaseline:
    is_free = predicted == 0
    has_zero = meter.measures_force and is_free.sum() >= MIN_TICKS
    zero = float(np.percentile(measured[is_free], ZERO_PERCENTILE)) if has_zero else 0.0
    at_rest = measured[measured <= zero]
    noise = float(at_rest.std()) if len(at_rest) else 0.0

    def level(forces: Floats) -> float:
        return float(np.percentile(forces, LEVEL_PERCENTILE)) if len(forces) >= MIN_TICKS else 0.0

    above = measured - zero
    return ContactBaseline(
        zero=zero,
        level=level(above[above > CONTACT_SIGMAS * noise / CONTACT_SHARE]),
        twin_level=level(predicted[~is_free]),
    )


def _fit_tool(blocks: Floats, mass_in_model: float) -> ToolModel:
    """Least squares with Cauchy's weights, on the blocks of a free tool."""
    design, wrenches = tool_design(blocks[:, SPECIFIC_FORCE]), blocks[:, WRENCH]
    prior, precision = np.zeros(10), np.diag([1e-9] * 6 + [TOOL_PRIOR] * 4)
    prior[6] = mass_in_model
    weights = np.ones(len(blocks))
    for _ in range(TOOL_ROUNDS):
        gram = np.einsum("b,bij,bik->jk", weights, design, design) + precision
        moment = np.einsum("b,bij,bi->j", weights, design, wrenches) + precision @ prior
        parameters = np.linalg.solve(gram, moment)
        errors = np.linalg.norm(wrenches - design @ parameters, axis=1)
        weights = 1 / (1 + np.square(errors / (2 * np.median(errors) + 1e-9)))
    values = parameters.tolist()
    return ToolModel(offset=values[:6], mass=values[6], first_moment=values[7:])


def _weight(weights: Sequence[float]) -> WeightBaseline | None:
    if not weights or (total := float(np.median(weights))) <= 0:
        return None
    return WeightBaseline(total=total, peak_share=max(weights) / total - 1)
