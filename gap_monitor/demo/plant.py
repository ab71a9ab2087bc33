"""What stand-in robots have in common: finer physics than the twin's, in real or virtual time."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo.faults import Fault, Floats, Struck, strike_mechanics
from gap_monitor.utils.errors import InputError, unknown

Publish = Callable[[str, bytes], None]
SECOND = 10**9


def config_folder() -> Path:
    """The demo robots' configs: in the checkout, or in the share folder of an installation."""
    here = Path(__file__).absolute()
    folders = [here.resolve().parents[2] / "config"]
    folders += [prefix / "share/gap_monitor/config" for prefix in (*here.parents, Path(sys.prefix))]
    for folder in folders:
        if (folder / "arm.yaml").is_file():
            return folder
    raise InputError("the demo's files are not installed; run it from a clone with make demo")


class Plant(ABC):
    """A robot with its controller.

    ``seed`` picks the unit, whose parameters are a little off the model's, and ``run`` picks its
    goals and noise. Physics follows the clock, so a late controller is really late.
    """

    #: Message type by topic.
    TOPICS: ClassVar[dict[str, str]]
    #: By cause, its size at each place where it can strike. The first of each is the demo's.
    FAULTS: ClassVar[dict[str, dict[str, float]]]
    #: The cause that the monitor should name, for faults that are called otherwise.
    CAUSES: ClassVar[dict[str, str]] = {}
    #: rad of play in each position servo.
    BACKLASH = 0.0
    TIMESTEP = SECOND // 2000
    SENSOR_PERIOD = SECOND // 200
    CONTROL_PERIOD = SECOND // 50
    SENSOR_DELAY = SECOND // 1000
    COMMAND_DELAY = 3 * SECOND // 1000

    def __init__(self, faults: Iterable[Fault] = (), seed: int = 0, run: int = 0) -> None:
        self._due = sorted(faults, key=lambda fault: fault.start)
        self.struck = Struck()
        self.rng = np.random.default_rng([seed, run + 1])
        self.model = self.build(np.random.default_rng([seed, 0]))
        self.model.opt.timestep = self.TIMESTEP / SECOND
        self.data = mujoco.MjData(self.model)
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
        mujoco.mj_forward(self.model, self.data)
        self.control_period, self.command_delay = self.CONTROL_PERIOD, self.COMMAND_DELAY
        self._command = self.data.ctrl.copy()
        joints = self.model.actuator_trnid[:, 0] if self.BACKLASH else []
        self._geared = self.model.jnt_qposadr[joints]
        self._play = (
            self.BACKLASH / 2 * (self.model.jnt_type[joints] == mujoco.mjtJoint.mjJNT_HINGE)
        )
        self.epoch = 0
        self.time = self._next_sample = 0
        self._next_control = self.SENSOR_DELAY
        self._under_way: deque[tuple[int, Floats]] = deque()

    @classmethod
    def plan(cls, cause: str | None, start: float) -> list[Fault]:
        """The fault of that cause; the default one for None, and no fault for ``none``."""
        cause = (cause or next(iter(cls.FAULTS))).lower()
        if cause == "none":
            return []
        if cause not in cls.FAULTS:
            raise InputError(unknown("fault", cause, ["none", *cls.FAULTS]))
        return [Fault(cause, start, *next(iter(cls.FAULTS[cause].items())))]

    @property
    def next_due(self) -> int:
        """When ``run`` next has something to do, on the clock."""
        return self.epoch + min(self._next_sample + self.SENSOR_DELAY, self._next_control)

    def run(self, clock: Callable[[], int], publish: Publish) -> None:
        """Catch up with the clock, publishing what is due. Set ``epoch`` to the start first."""

        def unless_silent(topic: str, raw: bytes) -> None:
            if not self.struck.size("sensor_stale", topic, 0):
                publish(topic, raw)

        while self._next_sample + self.SENSOR_DELAY <= clock() - self.epoch:
            self._advance(self._next_sample)
            while self._due and self.time >= self._due[0].start * SECOND:
                self._strike(self._due.pop(0))
            self.struck.now = self.time / SECOND
            self.sense(self.epoch + self.time, unless_silent)
            self._next_sample += self.SENSOR_PERIOD
        now = clock() - self.epoch
        if now >= self._next_control:
            command, messages = self.control(self.epoch + now, publish)
            self._under_way.append((clock() - self.epoch + self.command_delay, command))
            for topic, raw in messages:
                publish(topic, raw)
                if self.struck.size("second_commander", topic, 0):  # It happens to agree.
                    publish(topic, raw)
            self._next_control += self.control_period * (
                1 + (now - self._next_control) // self.control_period
            )

    def every(self, period: int) -> bool:
        """Whether a sensor of this period is due on the present sample."""
        return self._next_sample % period == 0

    def _advance(self, time: int) -> None:
        while self.time < time:
            while self._under_way and self._under_way[0][0] <= self.time + self.TIMESTEP // 2:
                self.actuate(self._under_way.popleft()[1])
            until = min(time, self._under_way[0][0]) if self._under_way else time
            steps = max(1, round((until - self.time) / self.TIMESTEP))
            self.step(steps)
            self.time += steps * self.TIMESTEP

    def step(self, steps: int) -> None:
        if self.BACKLASH:
            slack = np.minimum(
                np.maximum(self._command - self.data.qpos[self._geared], -self._play), self._play
            )
            self.data.ctrl[:] = self._command - slack
        mujoco.mj_step(self.model, self.data, steps)

    def actuate(self, command: Floats) -> None:
        """Apply a command that has arrived."""
        self.data.ctrl[:] = self._command[:] = command

    def _strike(self, fault: Fault) -> None:
        self.struck.add(fault)
        if fault.cause == "command_delay":
            self.command_delay = round(fault.size * SECOND)
        elif fault.cause == "backlash":
            self._play[self.model.actuator(fault.where).id] += fault.size / 2
        elif fault.cause == "control_rate":
            self.control_period = round(SECOND / fault.size)
        else:
            strike_mechanics(self.model, self.data, fault)

    @abstractmethod
    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        """This unit's true physics."""

    @abstractmethod
    def sense(self, stamp: int, publish: Publish) -> None:
        """Read the sensors and publish them."""

    @abstractmethod
    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        """The next command, and the messages that announce it."""
