"""The stand-in arm on a test bench: it runs given cases, and says which on a topic."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.arm import JOINTS, Arm
from gap_monitor.demo.faults import Floats
from gap_monitor.demo.picking import HOME
from gap_monitor.demo.plant import Publish, config_folder

CASE_TOPIC = "case"
#: s: of each case, of the way home after it, and for each move before the first.
CASE, RETURN, WARMING = 1.5, 1.0, 0.6


class BenchArm(Arm):
    """``cases`` has joint goals by id. Every link is heavier than the model's by ``mass_error``."""

    TOPICS: ClassVar = Arm.TOPICS | {CASE_TOPIC: wire.STRING}

    def __init__(
        self, cases: Mapping[str, Mapping[str, float]], mass_error: float, seed: int
    ) -> None:
        self._mass_error = mass_error
        super().__init__((), seed)
        goals = {
            name: np.array(
                [own.get(f"{j}/position", usual) for j, usual in zip(JOINTS, HOME, strict=True)]
            )
            for name, own in cases.items()
        }
        steps = [("", goal, WARMING) for goal in list(goals.values())[::-2]]
        for name, goal in goals.items():
            steps += [("", HOME, RETURN), (name, goal, CASE + 0.1)]
        self.seconds = sum(step[2] for step in steps) + RETURN
        self._news = ""
        self._task = self._follow([*steps, ("", HOME, 1e6)])

    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        model = super().build(unit)
        drawn = mujoco.MjModel.from_xml_path(str(config_folder() / "arm/arm.xml"))
        links = model.body_rootid == model.body("turret").id
        model.body_mass[links] = drawn.body_mass[links] * (1 + self._mass_error)
        model.body_inertia[links] = drawn.body_inertia[links] * (1 + self._mass_error)
        mujoco.mj_setConst(model, mujoco.MjData(model))
        return model

    def _follow(self, steps: Sequence[tuple[str, Floats, float]]) -> Iterator[tuple[Floats, float]]:
        for case, goal, seconds in steps:
            self._news = case
            yield goal, seconds

    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        found = super().control(stamp, publish)
        if self._news:
            publish(CASE_TOPIC, wire.string(self._news))
            self._news = ""
        return found
