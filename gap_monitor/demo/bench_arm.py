"""The stand-in arm on a test bench: it runs a panel's cases, and announces each on a topic."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.arm import JOINTS, Arm
from gap_monitor.demo.faults import Floats, update_constants
from gap_monitor.demo.picking import HOME, Move
from gap_monitor.demo.plant import ControlOutput, Publish, config_folder

CASE_TOPIC = "case"
CASE_TIME = 1.5  # s
CASE_MARGIN = 0.1  # Extra s for which a case's goal is held, so that its episode ends first.
RETURN_TIME = 1.0  # s for the way home between cases.
WARM_UP_TIME = 0.6  # s for each move before the first case.
FOREVER = 1e6  # s


class _Stage(NamedTuple):
    move: Move
    case_id: str = ""  # Empty between cases.


class BenchArm(Arm):
    """An arm that runs through ``cases``, which holds each goal by case id and then by signal.

    Every link is heavier than the model's by the share ``mass_error``.
    """

    TOPICS: ClassVar = Arm.TOPICS | {CASE_TOPIC: wire.STRING}

    def __init__(
        self, cases: Mapping[str, Mapping[str, float]], mass_error: float, seed: int
    ) -> None:
        self._mass_error = mass_error
        super().__init__((), seed)
        goals = {case_id: _joint_goal(signals) for case_id, signals in cases.items()}
        stages = [_Stage(Move(goal, WARM_UP_TIME)) for goal in list(goals.values())[::-2]]
        for case_id, goal in goals.items():
            stages.append(_Stage(Move(HOME, RETURN_TIME)))
            stages.append(_Stage(Move(goal, CASE_TIME + CASE_MARGIN), case_id))
        self.duration = sum(stage.move.duration for stage in stages) + RETURN_TIME  # s
        self._unannounced_case = ""
        self._moves = self._go_through(stages)

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        model = super().build(unit_rng)
        nominal = mujoco.MjModel.from_xml_path(str(config_folder() / "arm/arm.xml"))
        links = model.body_rootid == model.body("turret").id
        model.body_mass[links] = nominal.body_mass[links] * (1 + self._mass_error)
        model.body_inertia[links] = nominal.body_inertia[links] * (1 + self._mass_error)
        update_constants(model)
        return model

    def _go_through(self, stages: Sequence[_Stage]) -> Iterator[Move]:
        for stage in stages:
            self._unannounced_case = stage.case_id
            yield stage.move
        yield Move(HOME, FOREVER)

    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        output = super().control(stamp, publish)
        if self._unannounced_case:
            publish(CASE_TOPIC, wire.string(self._unannounced_case))
            self._unannounced_case = ""
        return output


def _joint_goal(signals: Mapping[str, float]) -> Floats:
    """A case's goal as joint positions. A joint that the case leaves out stays at home."""
    return np.array(
        [signals.get(f"{joint}/position", home) for joint, home in zip(JOINTS, HOME, strict=True)]
    )
