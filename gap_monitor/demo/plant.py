"""What stand-in robots have in common: finer physics than the twin's, in real or virtual time."""

import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar, NamedTuple

import mujoco
import numpy as np

from gap_monitor.demo.faults import ActiveFaults, Fault, Floats, apply_mechanical_fault
from gap_monitor.utils.errors import InputError, unknown

#: One second in ns. Times here are integer nanoseconds, unless they say otherwise.
SECOND = 10**9

#: Sends a serialized message on a topic.
Publish = Callable[[str, bytes], None]
#: The argument of ``Plant.actuate``, and the topic and bytes of each message that announces it.
ControlOutput = tuple[Floats, list[tuple[str, bytes]]]


def config_folder() -> Path:
    """The demo robots' configs: in the checkout, or in the share folder of an installation."""
    here = Path(__file__).absolute()
    folders = [here.resolve().parents[2] / "config"]
    folders += [prefix / "share/gap_monitor/config" for prefix in (*here.parents, Path(sys.prefix))]
    for folder in folders:
        if (folder / "arm.yaml").is_file():
            return folder
    raise InputError("the demo's files are not installed; run it from a clone with make demo")


class _DelayedCommand(NamedTuple):
    arrival: int  # ns since ``Plant.epoch``.
    values: Floats


class Plant(ABC):
    """A robot with its sensors and its controller.

    ``seed`` picks the individual robot, whose parameters are a little off the model's, and ``run``
    picks its goals and noise. Physics follows the clock, so a late controller is really late.
    """

    #: Message type by topic.
    TOPICS: ClassVar[dict[str, str]]
    #: By cause, the fault's size at each place where it can occur. The demo takes the first place,
    #: and by default the first cause.
    FAULTS: ClassVar[dict[str, dict[str, float]]]
    #: Maps a planted fault to the cause that the monitor should name, where the two names differ.
    CAUSES: ClassVar[dict[str, str]] = {}
    #: s of healthy running from which the demo learns a baseline, and that it runs after a fault.
    BASELINE_TIME = 20.0
    TIME_AFTER_FAULT = 7.0
    #: rad of play in each hinge's position servo, when healthy.
    BACKLASH = 0.0
    TIMESTEP = SECOND // 2000
    SENSOR_PERIOD = SECOND // 200
    CONTROL_PERIOD = SECOND // 50
    #: The delay from a sample's stamp to its publication.
    SENSOR_DELAY = SECOND // 1000
    #: The delay from a command's publication to its effect, when healthy.
    COMMAND_DELAY = 3 * SECOND // 1000

    def __init__(self, faults: Iterable[Fault] = (), seed: int = 0, run: int = 0) -> None:
        self._pending_faults = sorted(faults, key=lambda fault: fault.start)
        self.active_faults = ActiveFaults()
        self.rng = np.random.default_rng([seed, run + 1])

        self.model = self.build(np.random.default_rng([seed, 0]))
        self.model.opt.timestep = self.TIMESTEP / SECOND
        self.data = mujoco.MjData(self.model)
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
        mujoco.mj_forward(self.model, self.data)

        self._command = self.data.ctrl.copy()
        geared_joints = self.model.actuator_trnid[:, 0] if self.BACKLASH else []
        is_hinge = self.model.jnt_type[geared_joints] == mujoco.mjtJoint.mjJNT_HINGE
        self._geared_qpos = self.model.jnt_qposadr[geared_joints]
        self._half_play = np.where(is_hinge, self.BACKLASH / 2, 0.0)

        self.control_period = self.CONTROL_PERIOD
        self.command_delay = self.COMMAND_DELAY
        self.epoch = 0  # The clock's reading at the first sample. The times below count from it.
        self.time = 0  # How far the physics has got.
        self._next_sample = 0
        self._next_control = self.SENSOR_DELAY
        self._in_transit: deque[_DelayedCommand] = deque()

    @abstractmethod
    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        """Set up sensors and controller, and return this robot's true physics.

        What differs from one robot to the next is drawn from ``unit_rng``.
        """

    @abstractmethod
    def sense(self, stamp: int, publish: Publish) -> None:
        """Read the sensors and publish them."""

    @abstractmethod
    def control(self, stamp: int, publish: Publish) -> ControlOutput:
        """Compute the next command. Goals and modes are published here, and commands returned."""

    def actuate(self, command: Floats) -> None:
        """Apply a command that has arrived."""
        self._command[:] = command
        self.data.ctrl[:] = command

    def step(self, steps: int) -> None:
        """Advance the physics by this many timesteps."""
        if self.BACKLASH:  # A dead band: the servo does not feel an error within the play.
            error = self._command - self.data.qpos[self._geared_qpos]
            slack = np.minimum(np.maximum(error, -self._half_play), self._half_play)
            self.data.ctrl[:] = self._command - slack
        mujoco.mj_step(self.model, self.data, steps)

    @classmethod
    def plan(cls, cause: str | None, start: float) -> list[Fault]:
        """The faults to plant for ``cause``: the default one for None, and none for ``"none"``."""
        cause = (cause or next(iter(cls.FAULTS))).lower()
        if cause == "none":
            return []
        if cause not in cls.FAULTS:
            raise InputError(unknown("fault", cause, ["none", *cls.FAULTS]))
        where, size = next(iter(cls.FAULTS[cause].items()))
        return [Fault(cause, start, where, size)]

    @property
    def next_due(self) -> int:
        """The clock time at which ``run`` next has something to do."""
        return self.epoch + min(self._next_sample + self.SENSOR_DELAY, self._next_control)

    def every(self, period: int) -> bool:
        """Whether a sensor of this period is due on the present sample."""
        return self._next_sample % period == 0

    def run(self, clock: Callable[[], int], publish: Publish) -> None:
        """Catch up with the clock, publishing what is due. Set ``epoch`` to the start first."""
        while self._next_sample + self.SENSOR_DELAY <= clock() - self.epoch:
            self._take_sample(publish)
        now = clock() - self.epoch
        if now >= self._next_control:
            command, messages = self.control(self.epoch + now, publish)
            arrival = clock() - self.epoch + self.command_delay
            self._in_transit.append(_DelayedCommand(arrival, command))
            for topic, raw in messages:
                publish(topic, raw)
                if self.active_faults.size("second_commander", topic, 0):
                    publish(topic, raw)  # The second controller happens to agree.
            missed_periods = (now - self._next_control) // self.control_period
            self._next_control += (1 + missed_periods) * self.control_period

    def _take_sample(self, publish: Publish) -> None:
        def publish_unless_stale(topic: str, raw: bytes) -> None:
            if not self.active_faults.size("sensor_stale", topic, 0):
                publish(topic, raw)

        self._advance_to(self._next_sample)
        while self._pending_faults and self.time >= self._pending_faults[0].start * SECOND:
            self._start_fault(self._pending_faults.pop(0))
        self.active_faults.now = self.time / SECOND
        self.sense(self.epoch + self.time, publish_unless_stale)
        self._next_sample += self.SENSOR_PERIOD

    def _advance_to(self, time: int) -> None:
        """Step the physics to ``time``, applying each command at the step nearest its arrival."""
        in_transit = self._in_transit
        while self.time < time:
            while in_transit and in_transit[0].arrival <= self.time + self.TIMESTEP // 2:
                self.actuate(in_transit.popleft().values)
            until = min(time, in_transit[0].arrival) if in_transit else time
            steps = max(1, round((until - self.time) / self.TIMESTEP))
            self.step(steps)
            self.time += steps * self.TIMESTEP

    def _start_fault(self, fault: Fault) -> None:
        """Activate a fault, and apply it if it changes the timing or the mechanics.

        Sensors and controllers look up their own faults in ``active_faults``.
        """
        self.active_faults.add(fault)
        if fault.cause == "command_delay":
            self.command_delay = round(fault.size * SECOND)
        elif fault.cause == "backlash":
            self._half_play[self.model.actuator(fault.where).id] += fault.size / 2
        elif fault.cause == "control_rate":
            self.control_period = round(SECOND / fault.size)
        else:
            apply_mechanical_fault(self.model, self.data, fault)
