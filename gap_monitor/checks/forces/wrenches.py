"""A force-torque sensor against the weight and the inertia of its tool.

What the tool's model leaves is the *excess*. On a free tool it is a fault or a touch, and in a
grasp it is the object's weight. So the verdict holds whether or not the twin knows of the object.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.forces.baseline import ToolModel, WrenchBaseline, threshold
from gap_monitor.checks.forces.ticks import ForceTick
from gap_monitor.checks.vitals.window import MeanWindow, MeanWindowState
from gap_monitor.twin.parameters.bodies import GRAVITY
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: An excess is lasting if it is the median of this many blocks of a free tool, about a second.
LASTING_BLOCKS = 10
#: So many of those may be off besides, by a touch or a jolt, and are left out of its explanation.
BRIEF_BLOCKS = 3
#: An object is weighed over this many blocks, and the sensor is tared on as many before the grasp.
WEIGHING_BLOCKS = 8
#: Its mass is this percentile of them, as lifting it off its support takes more than its weight.
WEIGHING_PERCENTILE = 25
#: The blocks after a grasp in which the tool may still touch its object.
RELEASE_BLOCKS = 2
#: The twin's tool is loaded if contacts put this many N on it.
TWIN_LOAD = 0.5
#: The least lasting excess that is a fault, in N and N m. A brief one must be three times that.
MIN_EXCESS = (0.5, 0.05)
BRIEF_FACTOR = 3.0
#: An object is heavier from this many times the heaviest in the healthy data.
HEAVIER_FACTOR = 1.25
#: A sensor's bias and a payload both leave less than this share of the excess unexplained.
STEADY_SHARE = 0.35
#: One of the two rules the other out if it leaves less than this share of what the other does.
CLEAR_SHARE = 0.6
#: The tool has moved if its specific force has varied by this many m/s².
MIN_MOTION = 0.3

# The columns of a block.
WRENCH, SPECIFIC_FORCE, IS_LOADED = slice(0, 6), slice(6, 9), 9


def tool_design(specific_forces: Floats) -> Floats:
    """(rows, 6, 10): the wrench's derivatives by each number of a ``ToolModel``."""
    design = np.zeros((len(specific_forces), 6, 10))
    design[:, :, :6] = np.eye(6)
    design[:, :3, 6] = -specific_forces
    design[:, 3:, 7:] = np.cross(np.eye(3), specific_forces[:, None])
    return design


def excess_of(blocks: Floats, tool: ToolModel) -> Floats:
    """(blocks, 6) N and N m: the readings less the free tool's wrench."""
    parameters = np.array([*tool.offset, tool.mass, *tool.first_moment])
    return np.asarray(blocks[:, WRENCH] - tool_design(blocks[:, SPECIFIC_FORCE]) @ parameters)


def _sizes(wrenches: Floats) -> Floats:
    """(..., 2): the magnitudes of the force and of the torque."""
    return np.asarray(np.linalg.norm(wrenches.reshape(*wrenches.shape[:-1], 2, 3), axis=-1))


class WrenchStatistics(NamedTuple):
    lasting: Floats  # (2,) N and N m of excess on the free tool. Zero until it is known.
    brief: Floats  # (2,): by how much the last but one block stood out from that.
    mass: float | None  # kg that it holds now.


@dataclass
class WrenchMeterState(ComponentState):
    blocks: MeanWindowState
    free: History  # The last blocks of a free tool.
    held: History  # Those of the present grasp.
    free_for: int = 0  # Blocks.
    held_for: int = 0


class WrenchMeter:
    def __init__(self, robot: Robot, site: str) -> None:
        assert robot.force_sensors is not None
        model, layout = robot.model, robot.layout
        self.name = site
        self._index = robot.force_sensors.declared.wrenches.index(site)
        vectors = [layout.vector("state", f"{site}/{name}") for name in ("force", "torque")]
        self._columns = np.concatenate(vectors)
        self.tool_body = int(model.site(site).bodyid[0])
        self.tool_mass = float(model.body_subtreemass[self.tool_body])  # kg, in the model.
        self._blocks = MeanWindow(IS_LOADED + 1)
        self.state = WrenchMeterState(
            self._blocks.state,
            free=History(LASTING_BLOCKS, IS_LOADED + 1),
            held=History(WEIGHING_BLOCKS, IS_LOADED + 1),
        )

    def reset(self) -> None:
        self._blocks.reset()
        self.state.held.clear()
        self.state.free_for = self.state.held_for = 0

    def step(self, tick: ForceTick, pads: Sequence[bool]) -> Floats | None:
        """Returns the block that this tick closes, if any.

        ``pads`` says which of the tool's sensors have contact. Without any, the twin says so.
        """
        wrench, specific_force = (
            tick.measured[self._columns],
            tick.twin.specific_forces[self._index],
        )
        if np.isnan(wrench).all():
            return None
        from_contacts = tick.predicted[self._columns[:3]] + self.tool_mass * specific_force
        is_loaded = any(pads) if pads else np.linalg.norm(from_contacts) > TWIN_LOAD
        # A sensor of forces alone has no torques.
        row = np.array([*np.nan_to_num(wrench), *specific_force, is_loaded])
        if not self._blocks.add(tick.time, row):
            return None
        state = self.state
        block: Floats = state.blocks.means.rows[-1].copy()
        state.free_for = 0 if block[IS_LOADED] else state.free_for + 1
        state.held_for = state.held_for + 1 if block[IS_LOADED] == 1 else 0
        if state.held_for:
            state.held.append(tick.time, block)
        else:
            state.held.clear()
        if self.is_free:  # A tool that is about to grasp may touch already, so this lags a block.
            state.free.append(tick.time, state.blocks.means.rows[-2])
        return block

    @property
    def is_free(self) -> bool:
        return self.state.free_for > RELEASE_BLOCKS + 1

    @property
    def free_blocks(self) -> Floats:
        return self.state.free.rows[-LASTING_BLOCKS:]

    def statistics(self, tool: ToolModel) -> WrenchStatistics:
        free, held = excess_of(self.free_blocks, tool), self.state.held.rows[-WEIGHING_BLOCKS:]
        lasting, brief, mass = np.zeros(2), np.zeros(2), None
        if len(free) == LASTING_BLOCKS:
            median = np.median(free, axis=0)
            # It counts only once all blocks have it, and a touch only once it has ended.
            lasting = np.minimum(_sizes(median), _sizes(free).min(axis=0))
            around = np.maximum(_sizes(free[0]), _sizes(free[-1]))
            brief = np.maximum(_sizes(free).max(axis=0) - around, 0) * self.is_free
        if len(held) == WEIGHING_BLOCKS:
            tare = np.median(free[-WEIGHING_BLOCKS:], axis=0) if len(free) else np.zeros(6)
            forces, along = (excess_of(held, tool) - tare)[:, :3], held[:, SPECIFIC_FORCE]
            masses = -(forces * along).sum(axis=1) / np.square(along).sum(axis=1)
            mass = float(np.percentile(masses, WEIGHING_PERCENTILE))
        return WrenchStatistics(lasting, brief, mass)


def judge_wrench(meter: WrenchMeter, baseline: WrenchBaseline) -> Finding | None:
    name, now = meter.name, meter.statistics(baseline.tool)
    limits = np.array(list(map(threshold, baseline.peak_lasting, MIN_EXCESS)))
    if (now.lasting > limits).any():
        return _explained(name, meter.free_blocks, baseline.tool, limits)
    if now.mass is not None and baseline.heaviest is not None:
        heaviest = max(baseline.heaviest, 0.0)
        if now.mass > max(HEAVIER_FACTOR * heaviest, heaviest + limits[0] / GRAVITY):
            excess = now.mass - baseline.usual_mass
            text = f"The object at {name} weighs {now.mass:.2g} kg, {excess:.2g} kg more than usual"
            # The tare is from before the grasp, so whatever has come since looks like weight.
            rivals = ("sensor_bias",) if meter.state.held_for > WEIGHING_BLOCKS else ()
            return Finding("wrench_payload", name, text, excess, "kg", rivals=rivals)
    brief_limits = list(map(threshold, baseline.peak_brief, BRIEF_FACTOR * np.array(MIN_EXCESS)))
    if (now.brief > brief_limits).any():
        force = float(now.brief[0])
        return Finding(
            "wrench_touch", name, f"{name} has felt a touch of {force:.2g} N", force, "N"
        )
    return None


def _explained(name: str, blocks: Floats, tool: ToolModel, limits: Floats) -> Finding:
    """A bias stays in the sensor's axes, a payload follows gravity, and a contact does neither."""
    weights = np.repeat(1 / limits, 3)
    excess = excess_of(blocks, tool)
    distances = np.linalg.norm((excess - np.median(excess, axis=0)) * weights, axis=1)
    typical = distances.argsort()[:-BRIEF_BLOCKS]
    excess, along = excess[typical], blocks[typical, SPECIFIC_FORCE]
    bias = excess.mean(axis=0)
    design = (tool_design(along)[:, :, 6:] * weights[:, None]).reshape(-1, 4)
    load = np.linalg.lstsq(design, (excess * weights).ravel(), rcond=1e-3)[0]
    size = np.linalg.norm(excess * weights)
    left_by_bias = np.linalg.norm((excess - bias) * weights)
    left_by_load = np.linalg.norm((excess * weights).ravel() - design @ load)

    # Fast moves scatter a healthy sensor too, so a contact must vary by as much as a touch does.
    is_unsteady = min(left_by_bias, left_by_load) > STEADY_SHARE * size
    if is_unsteady and (_sizes(np.ptp(excess, axis=0)) > BRIEF_FACTOR * limits).any():
        force = float(_sizes(excess)[:, 0].mean())
        return Finding("wrench_touch", name, f"{name} feels a contact of {force:.2g} N", force, "N")
    if left_by_load < CLEAR_SHARE * left_by_bias:
        text = f"The tool at {name} has changed by {load[0]:+.2g} kg"
        return Finding("wrench_payload", name, text, float(load[0]), "kg")
    rivals = ["payload"] if CLEAR_SHARE * left_by_load < left_by_bias else []
    rivals += ["external_force"] if is_unsteady or along.std(axis=0).max() < MIN_MOTION else []
    axis = int(np.abs(bias * weights).argmax())
    unit, direction = ("N", "along") if axis < 3 else ("N m", "about")
    text = f"{name} is off by {bias[axis]:+.2g} {unit} {direction} {'xyz'[axis % 3]}"
    return Finding("wrench_bias", name, text, float(bias[axis]), unit, rivals=tuple(rivals))
