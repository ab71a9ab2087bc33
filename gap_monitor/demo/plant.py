"""What stand-in robots have in common: finer physics than the twin's, in real or virtual time."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from gap_monitor.errors import InputError, unknown

Floats = NDArray[np.float64]
Publish = Callable[[str, bytes], None]
SECOND = 10**9


class Fault(NamedTuple):
    cause: str
    start: float  # s after the first state sample.
    where: str
    size: float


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
    #: Where and how large, by cause. The first is the demo's default.
    FAULTS: ClassVar[dict[str, tuple[str, float]]]
    TIMESTEP = SECOND // 2000
    SENSOR_PERIOD = SECOND // 200
    CONTROL_PERIOD = SECOND // 50
    SENSOR_DELAY = SECOND // 1000
    COMMAND_DELAY = 3 * SECOND // 1000

    def __init__(self, fault: Fault | None = None, seed: int = 0, run: int = 0) -> None:
        self.fault = fault
        self.cause = ""  # The fault's, once it has struck.
        self.rng = np.random.default_rng([seed, run + 1])
        self.model = self.build(np.random.default_rng([seed, 0]))
        self.model.opt.timestep = self.TIMESTEP / SECOND
        self.data = mujoco.MjData(self.model)
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
        mujoco.mj_forward(self.model, self.data)
        self.control_period, self.command_delay = self.CONTROL_PERIOD, self.COMMAND_DELAY
        self.epoch = 0
        self._time = self._next_sample = 0
        self._next_control = self.SENSOR_DELAY
        self._under_way: deque[tuple[int, Floats]] = deque()

    @classmethod
    def plan(cls, cause: str | None, start: float) -> Fault | None:
        """The fault of that cause; the default one for None, and no fault for ``none``."""
        cause = (cause or next(iter(cls.FAULTS))).lower()
        if cause == "none":
            return None
        if cause not in cls.FAULTS:
            raise InputError(unknown("fault", cause, ["none", *cls.FAULTS]))
        return Fault(cause, start, *cls.FAULTS[cause])

    @property
    def next_due(self) -> int:
        """When ``run`` next has something to do, on the clock."""
        return self.epoch + min(self._next_sample + self.SENSOR_DELAY, self._next_control)

    def run(self, clock: Callable[[], int], publish: Publish) -> None:
        """Catch up with the clock, publishing what is due. Set ``epoch`` to the start first."""
        while self._next_sample + self.SENSOR_DELAY <= clock() - self.epoch:
            self._advance(self._next_sample)
            if self.fault and not self.cause and self._time >= self.fault.start * SECOND:
                self.cause = self.fault.cause
                self._strike(self.fault)
            self.sense(self.epoch + self._time, publish)
            self._next_sample += self.SENSOR_PERIOD
        now = clock() - self.epoch
        if now >= self._next_control:
            command, messages = self.control(self.epoch + now, publish)
            self._under_way.append((clock() - self.epoch + self.command_delay, command))
            for topic, raw in messages:
                publish(topic, raw)
            self._next_control += self.control_period * (
                1 + (now - self._next_control) // self.control_period
            )

    def _advance(self, time: int) -> None:
        while self._time < time:
            while self._under_way and self._under_way[0][0] <= self._time + self.TIMESTEP // 2:
                self.actuate(self._under_way.popleft()[1])
            until = min(time, self._under_way[0][0]) if self._under_way else time
            steps = max(1, round((until - self._time) / self.TIMESTEP))
            self.step(steps)
            self._time += steps * self.TIMESTEP

    def step(self, steps: int) -> None:
        mujoco.mj_step(self.model, self.data, steps)

    def actuate(self, command: Floats) -> None:
        """Apply a command that has arrived."""
        self.data.ctrl[:] = command

    def _strike(self, fault: Fault) -> None:
        if fault.cause == "command_delay":
            self.command_delay += round(fault.size * SECOND)
        elif fault.cause == "control_rate":
            self.control_period = round(SECOND / fault.size)
        else:
            self.strike(fault)

    @abstractmethod
    def build(self, unit: np.random.Generator) -> mujoco.MjModel:
        """This unit's true physics."""

    @abstractmethod
    def strike(self, fault: Fault) -> None:
        """Change the physics as the fault starts."""

    @abstractmethod
    def sense(self, stamp: int, publish: Publish) -> None:
        """Read the sensors and publish them."""

    @abstractmethod
    def control(self, stamp: int, publish: Publish) -> tuple[Floats, list[tuple[str, bytes]]]:
        """The next command, and the messages that announce it."""


def make_imperfect(spec: mujoco.MjSpec, unit: np.random.Generator, lag: float) -> mujoco.MjModel:
    """Compile a model with lagging actuators, and masses, friction and gains a little off."""
    for actuator in spec.actuators:
        actuator.dyntype = mujoco.mjtDyn.mjDYN_FILTEREXACT
        actuator.dynprm[0] = lag
    for key in spec.keys:
        key.act = list(key.ctrl)
    model = spec.compile()
    heavier = unit.uniform(0.95, 1.05, model.nbody)
    model.body_mass[:] *= heavier
    model.body_inertia[:] *= heavier[:, None]
    for values in (model.dof_frictionloss, model.dof_damping, model.dof_armature):
        values[:] *= unit.uniform(0.8, 1.2, model.nv)
    for a, stronger in enumerate(unit.uniform(0.97, 1.03, model.nu)):
        scale_strength(model, a, stronger)
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def scale_strength(model: mujoco.MjModel, actuator: int, factor: float) -> None:
    model.actuator_gainprm[actuator] *= factor
    model.actuator_biasprm[actuator] *= factor


def strike_mechanics(model: mujoco.MjModel, data: mujoco.MjData, fault: Fault) -> None:
    """Plant a fault of a body, or of a joint with its actuator. Other causes change nothing."""
    cause, _, where, size = fault
    if cause == "payload":
        model.body(where).mass[0] += size
        mujoco.mj_setConst(model, mujoco.MjData(model))
        return
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, where) < 0:
        return
    joint = model.joint(where)
    dof = joint.dofadr[0]
    a = int(np.flatnonzero(model.actuator_trnid[:, 0] == joint.id)[0])
    if cause == "joint_friction":
        model.dof_frictionloss[dof] += size
    elif cause == "inertia":
        model.dof_armature[dof] += size
    elif cause == "external_force":
        data.qfrc_applied[dof] = size
    elif cause == "actuator_strength":
        scale_strength(model, a, size)
    elif cause == "gains":
        model.actuator_gainprm[a, 0] *= size
        model.actuator_biasprm[a, 1] *= size
    elif cause == "actuator_lag":
        model.actuator_dynprm[a, 0] += size
    elif cause == "saturation":
        model.actuator_forcerange[a] = -size, size
