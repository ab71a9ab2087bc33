"""All meters of force and touch on a robot. They tell each other of their contacts."""

from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np

from gap_monitor.checks.forces.baseline import ContactBaseline
from gap_monitor.checks.forces.contacts import ContactMeter, ContactMeterState
from gap_monitor.checks.forces.footing import FootingMeter, FootingState
from gap_monitor.checks.forces.ticks import ForceTick
from gap_monitor.checks.forces.wrenches import WrenchMeter, WrenchMeterState
from gap_monitor.checks.vitals.window import MeanWindow, MeanWindowState
from gap_monitor.config.schema import Config
from gap_monitor.twin.robot import Robot
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState

#: s over which the feet's forces are averaged into the robot's weight.
WEIGHING_TIME = 3.0


@dataclass
class TouchMetersState(ComponentState):
    contacts: dict[str, ContactMeterState]
    wrenches: dict[str, WrenchMeterState]
    weight: MeanWindowState
    footing: FootingState | None


class TouchMeters:
    def __init__(self, config: Config, robot: Robot) -> None:
        assert robot.force_sensors is not None
        declared = robot.force_sensors.declared
        self.contacts = [ContactMeter(robot, each, config.grippers) for each in declared.contacts]
        self.wrenches = [WrenchMeter(robot, site) for site in declared.wrenches]
        self._pads = [
            [pad for pad in self.contacts if _carries(robot.model, wrench.tool_body, pad.body)]
            for wrench in self.wrenches
        ]
        feet = [meter for meter in self.contacts if meter.is_on_foot and meter.measures_force]
        has_all_feet = robot.feet and len({meter.body for meter in feet}) >= robot.feet.link_count
        self._feet = feet if has_all_feet else []
        self._weight = MeanWindow(1, 1.1 * WEIGHING_TIME)
        on_feet = [meter for meter in self.contacts if meter.is_on_foot]
        self.footing = FootingMeter(robot, on_feet) if len(on_feet) > 1 else None
        self.state = TouchMetersState(
            contacts={meter.name: meter.state for meter in self.contacts},
            wrenches={meter.name: meter.state for meter in self.wrenches},
            weight=self._weight.state,
            footing=self.footing.state if self.footing else None,
        )

    def reset(self) -> None:
        self._weight.reset()
        if self.footing:
            self.footing.reset()
        for contact in self.contacts:
            contact.reset()
        for wrench in self.wrenches:
            wrench.reset()

    def step(self, tick: ForceTick, baselines: Mapping[str, ContactBaseline]) -> dict[str, Floats]:
        """Returns the blocks that the force-torque sensors have closed, by name."""
        known = [meter for meter in self.contacts if meter.name in baselines]
        for meter in known:
            meter.feel(tick, baselines[meter.name])
        contacts = {meter.name: meter.state.has_contact for meter in known}
        for meter in known:
            meter.step(tick, baselines[meter.name], contacts)
        if self.footing:
            self.footing.step(tick)
        if self._feet:
            self._weight.add(tick.time, np.array([sum(foot.state.reading for foot in self._feet)]))
        blocks = {
            wrench.name: wrench.step(tick, [pad.state.has_contact for pad in pads if pad in known])
            for wrench, pads in zip(self.wrenches, self._pads, strict=True)
        }
        return {name: block for name, block in blocks.items() if block is not None}

    @property
    def weight(self) -> float | None:
        """The mean sum of the feet's readings of late; None unless all feet have had readings."""
        has_weighed = self._weight.spans(WEIGHING_TIME)
        return float(self._weight.last(WEIGHING_TIME).mean()) if has_weighed else None


def _carries(model: mujoco.MjModel, ancestor: int, body: int) -> bool:
    while body > ancestor:
        body = model.body_parentid[body]
    return bool(body == ancestor)
