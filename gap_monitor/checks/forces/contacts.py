"""Sensors of contact against the twin: whether they feel it, how much, when and where."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.forces.baseline import ContactBaseline, threshold
from gap_monitor.checks.forces.ticks import ForceTick
from gap_monitor.signals.time import SECOND
from gap_monitor.twin.parts.force_sensors import ContactSensor
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: A sensor has contact above this share of its ``level``, and the twin above that of its own.
CONTACT_SHARE = 0.2
#: The size is compared over about this many s of contact, and the timing over this many changes.
SIZE_MEMORY = 3.0
TIMING_MEMORY = 20
#: The twin and a sensor that differ for longer than this, in s, do not feel the same contact.
LONGEST_LAG = 0.15
#: s that a grasp gets to settle. A shift counts from then on.
SETTLING_TIME = 0.2
#: Below this share of its force in this grasp, a pad is letting go, and its centre means little.
FIRM_SHARE = 0.6
#: Places are low-passed with this time constant, in s.
PLACE_TIME = 0.06
#: A gripper's command is new if it has moved by this share of the joint's range.
NEW_COMMAND_SHARE = 0.03

# The least value of each statistic that is a fault.
MIN_UNFELT = 0.5  # s
MIN_UNRELEASED = 1.5  # s
MIN_SIZE_ERROR = math.log(1.4)
MIN_LAG_ERROR = 0.04  # s
MIN_SHIFT = 0.003  # m


class ContactStatistics(NamedTuple):
    unfelt: float  # s for which it should have had contact, since it last had any.
    unreleased: float  # s for which it should have had none, since it last had none.
    size_error: float  # The magnitude of the logarithm of its gain over the baseline's.
    lag_error: float  # s: the magnitude of its lag less the baseline's.
    pressure_shift: float  # m by which its centre of pressure has moved in this grasp.
    object_shift: float  # m by which the object that it holds has.
    has_lost_grasp: float  # 1 from when a grasp ends unasked until the next begins, else 0.


@dataclass
class ContactMeterState(ComponentState):
    #: (2, 1 + objects, 3) m: the centre of pressure and the objects' positions. The first row has
    #: them now, and the second as they were when this grasp had settled. NaN where there is none.
    places: Floats
    sizes: Floats  # (3,): decaying integrals of the reading, the twin's force, and 1.
    #: (3, grippers): their commands as of their last change, the sign of that change, and the sign
    #: of the one that began this grasp.
    grip: Floats
    reading: float = 0.0  # The newest, above its zero.
    has_contact: bool = False
    twin_has_contact: bool = False
    unfelt: float = 0.0
    unreleased: float = 0.0
    apart: float = 0.0  # s for which it has now been behind the twin; negative if it is ahead.
    total_lag: float = 0.0  # s; this and ``changes`` decay.
    changes: float = 0.0
    held_for: float = 0.0  # s
    firmest: float = 0.0  # The highest reading in this grasp.
    has_lost_grasp: bool = False
    has_outlasted_grip: bool = False  # Whether the gripper has reversed during this contact.
    time: int = 0  # ns; 0 after a break.


class ContactMeter:
    """Follows one sensor. Call ``feel`` on all sensors, and then ``step`` on each."""

    def __init__(self, robot: Robot, sensor: ContactSensor, grippers: tuple[str, ...]) -> None:
        assert robot.force_sensors is not None
        declared, layout = robot.force_sensors.declared, robot.layout
        self.name = sensor.name
        self.column = layout.index["state"][f"{sensor.name}/{sensor.quantities[0]}"]
        self.measures_force = sensor.quantities[0] == "normal_force"
        self._index = declared.contacts.index(sensor)
        self._moments = layout.columns("state", [f"{self.name}/moment_{axis}" for axis in "xy"])
        actions = [name for name in layout.actions if name.rpartition("/")[0] in grippers]
        self._grip_columns = layout.columns("command", actions)
        ranges = [np.ptp(robot.model.joint(name.rpartition("/")[0]).range) for name in actions]
        self._new_command = NEW_COMMAND_SHARE * np.array([span or 1.0 for span in ranges])
        self.body = robot.force_sensors.contact_bodies[self._index]
        self.is_on_foot = (
            robot.feet is not None and robot.model.body_weldid[self.body] in robot.feet.links
        )
        self._grasps = bool(actions) and not self.is_on_foot
        self.state = ContactMeterState(
            places=np.full((2, 1 + len(declared.objects), 3), np.nan),
            sizes=np.zeros(3),
            grip=np.zeros((3, len(actions))),
        )

    def reset(self) -> None:
        """What has been found stays, but the present grasp starts anew."""
        state = self.state
        state.places[:] = np.nan
        state.time, state.apart, state.held_for = 0, 0.0, 0.0

    def feel(self, tick: ForceTick, baseline: ContactBaseline) -> None:
        state, reading = self.state, float(tick.measured[self.column])
        if not math.isnan(reading):
            state.reading = reading - baseline.zero
        state.has_contact = bool(baseline.level) and state.reading > CONTACT_SHARE * baseline.level

    def step(
        self, tick: ForceTick, baseline: ContactBaseline, contacts: Mapping[str, bool]
    ) -> None:
        """``contacts`` has each sensor's ``has_contact``, by name."""
        state, predicted = self.state, float(tick.predicted[self.column])
        seconds = (tick.time - state.time) / SECOND if state.time else 0.0
        state.time = tick.time
        twin_has_contact = predicted > CONTACT_SHARE * baseline.twin_level
        self._time_contact(seconds, twin_has_contact)
        has_partner = any(contacts.get(name) for name in baseline.partners)

        # A finger can touch alone, and a robot can miss its object or be lifted. So a contact is
        # expected only if the twin and the other sensors agree, as far as each can tell.
        others_agree = (
            has_partner if baseline.partners else len(contacts) == 1 or any(contacts.values())
        )
        twin_can_tell = bool(baseline.twin_level)
        is_expected = others_agree and (twin_has_contact if twin_can_tell else has_partner)
        is_expected &= not state.has_lost_grasp
        if state.has_contact:
            state.unfelt = 0.0
            # Without the twin, only an opened gripper tells a stuck pad from a dead partner.
            must_be_free = twin_can_tell or not self._grasps or state.has_outlasted_grip
            state.unreleased += seconds * (must_be_free and not (has_partner or twin_has_contact))
        else:
            state.unfelt += seconds * is_expected
            state.unreleased = 0.0
        if state.has_contact and twin_has_contact and self.measures_force:
            state.sizes *= math.exp(-seconds / SIZE_MEMORY)
            state.sizes += seconds * np.array([state.reading, predicted, 1.0])
        if self._grasps:
            self._follow_grasp(tick, seconds, has_partner)

    def _time_contact(self, seconds: float, twin_has_contact: bool) -> None:
        """Measure how long the sensor and the twin differ, each time that a contact changes."""
        state = self.state
        twin_has_changed = twin_has_contact != state.twin_has_contact
        state.twin_has_contact = twin_has_contact
        if state.has_contact != twin_has_contact:
            is_behind = state.apart > 0 or (not state.apart and twin_has_changed)
            state.apart += seconds if is_behind else -seconds
            return
        # A change counts only if the one that was behind has followed it.
        has_followed = twin_has_changed != (state.apart > 0)
        if has_followed and (state.apart or twin_has_changed) and abs(state.apart) < LONGEST_LAG:
            kept = 1 - 1 / TIMING_MEMORY
            state.total_lag = kept * state.total_lag + state.apart
            state.changes = kept * state.changes + 1
        state.apart = 0.0

    def _follow_grasp(self, tick: ForceTick, seconds: float, has_partner: bool) -> None:
        state, command = self.state, tick.command[self._grip_columns]
        last_command, direction, closing = state.grip
        if (is_new := np.abs(command - last_command) > self._new_command).any():
            direction[is_new] = np.sign(command - last_command)[is_new]
            last_command[is_new] = command[is_new]
        if not state.held_for:
            closing[:] = direction
        has_reversed = state.has_outlasted_grip or bool((direction != closing).any())
        state.has_outlasted_grip = state.has_contact and has_reversed
        if not state.has_contact:
            was_held = state.held_for > SETTLING_TIME
            if was_held and has_partner:  # Either this sensor has failed, or the other is next.
                return
            state.has_lost_grasp |= was_held and bool((direction == closing).all())
            state.places[:], state.held_for, state.firmest = np.nan, 0.0, 0.0
            return
        state.held_for += seconds
        state.firmest, state.has_lost_grasp = max(state.firmest, state.reading), False
        if state.reading < FIRM_SHARE * state.firmest:
            return
        centre = (
            tick.measured[self._moments] / state.reading if len(self._moments) else [np.nan] * 2
        )
        seen = np.vstack([[*centre, 0.0], tick.twin.objects[self._index]])
        now, settled = state.places
        now[:] = np.where(np.isnan(now), seen, now)
        now += np.nan_to_num(seen - now) * -math.expm1(-seconds / PLACE_TIME)
        if state.held_for < SETTLING_TIME:
            settled[:] = now

    @property
    def gain(self) -> float | None:
        """The reading over the twin's force of late; None without enough contact."""
        reading, predicted, seconds = self.state.sizes.tolist()
        return reading / predicted if seconds > SIZE_MEMORY / 2 else None

    @property
    def lag(self) -> float | None:
        """s by which it has lately been behind the twin; None without enough changes."""
        state = self.state
        return state.total_lag / state.changes if state.changes > TIMING_MEMORY / 2 else None

    def statistics(self, baseline: ContactBaseline) -> ContactStatistics:
        state, gain, lag = self.state, self.gain, self.lag
        shifts = np.nan_to_num(np.linalg.norm(state.places[0] - state.places[1], axis=1)).tolist()
        return ContactStatistics(
            unfelt=state.unfelt,
            unreleased=state.unreleased,
            size_error=abs(math.log(gain / baseline.gain)) if gain and baseline.gain else 0.0,
            lag_error=0.0 if lag is None else abs(lag - baseline.lag),
            pressure_shift=shifts[0],
            object_shift=min(shifts[1:], default=0.0),  # The one that it holds moves least.
            has_lost_grasp=float(state.has_lost_grasp),
        )


def judge_sensor(meter: ContactMeter, baseline: ContactBaseline) -> Finding | None:
    """The likeliest fault of the sensor itself."""
    name, now, peaks = meter.name, meter.statistics(baseline), baseline.peaks
    if now.unfelt > threshold(peaks.unfelt, MIN_UNFELT):
        return Finding("contact_dead", name, f"{name} feels nothing where it must have contact")
    if now.unreleased > threshold(peaks.unreleased, MIN_UNRELEASED):
        text = f"{name} feels a contact that neither the twin nor another sensor has"
        return Finding("contact_stuck", name, text, rivals=("external_force",))
    if now.lag_error > threshold(peaks.lag_error, MIN_LAG_ERROR):
        delay = (meter.lag or 0.0) - baseline.lag
        text = f"{name} feels its contacts {1e3 * abs(delay):.0f} ms "
        return Finding("contact_delay", name, text + ("late" if delay > 0 else "early"), delay, "s")
    if now.size_error > threshold(peaks.size_error, MIN_SIZE_ERROR):
        ratio = (meter.gain or 0.0) / baseline.gain
        text = f"{name} feels {ratio:.2f} times the force that it did"
        return Finding("contact_scale", name, text, ratio, rivals=("actuator_strength",))
    return None


def judge_grasp(meter: ContactMeter, baseline: ContactBaseline) -> Finding | None:
    name, now, peaks = meter.name, meter.statistics(baseline), baseline.peaks
    for shift, peak in (
        (now.object_shift, peaks.object_shift),
        (now.pressure_shift, peaks.pressure_shift),
    ):
        if shift > threshold(peak, MIN_SHIFT):
            text = f"The object has slipped by {1e3 * shift:.0f} mm on {name}"
            return Finding("grasp_slip", name, text, shift, "m")
    if now.has_lost_grasp > peaks.has_lost_grasp:
        return Finding("grasp_slip", name, f"{name} has lost its object, with no command to open")
    return None
