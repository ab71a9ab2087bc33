"""The ``Check`` protocol, and the values that go into a check and come out of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from gap_monitor.alerts.finding import Finding
from gap_monitor.alerts.scope import Scope
from gap_monitor.config.modes import CheckGroup
from gap_monitor.signals.frame import Frame, JobResult
from gap_monitor.signals.goals import Goals
from gap_monitor.signals.requests import Request
from gap_monitor.twin.agents.scene import Scene
from gap_monitor.twin.predictor import Prediction
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState


class TwinOutput(NamedTuple):
    """The step twin's output for one tick."""

    estimate: Floats  # The estimated full state of the robot, laid out as in ``twin.robot.Robot``.
    prediction: Prediction | None = None  # None until a horizon of state and commands is there.
    max_hold: int = 0  # ns for which a command may be held before the next counts as lost.
    error: str = ""  # How the simulation diverged, if it did.


class AgentsInput(NamedTuple):
    """The people and vehicles around the robot."""

    scene: Scene | None = None  # None on the ticks between two scenes.
    is_crowded: bool = False  # There are more than ``agents.max_count``.


NO_AGENTS = AgentsInput()


class CheckInput(NamedTuple):
    """All that a check may look at on one tick. A check changes none of it.

    Columns follow ``signals.layout.Layout``. Arrays are reused on the next tick: copy to keep one.
    """

    frame: Frame  # What arrived for this tick. ``frame.state.rows`` has at least one row.
    readings: Floats  # (channels,): the newest value of each state signal; NaN if there is none.
    #: The recent commands, oldest first, with continuous angles unwrapped. Empty until the first.
    #: ``Layout.columns("command", ["knee/position"])`` finds their columns.
    commands: History
    goals: Goals
    rates: Floats  # Hz of each of ``Config.sources``, over the last window; NaN until measured.
    twin: TwinOutput
    #: The mode is one in which the twin runs, and not a transition such as standing up.
    is_at_work: bool
    is_down: bool  # A fall has been reported, and the robot has not got up since.
    degraded: bool  # The node is short of CPU time, so optional work is to be left out.
    agents: AgentsInput = NO_AGENTS


class BlindSpot(NamedTuple):
    """Something that the config asks to have judged, and that a check cannot judge in full now."""

    what: str  # Such as "the policy" or "knee/velocity".
    why: str  # Such as "the baseline has never seen it".
    #: The smallest fault there that would still show, such as "3 N m at knee". Empty if none would.
    smallest_fault: str = ""
    remedy: str = ""  # The operator's next step. Empty if it passes by itself.

    def __str__(self) -> str:
        shows = f"only {self.smallest_fault} or more" if self.smallest_fault else "no fault there"
        return f"{self.what}: {self.why}, so {shows} would show"


class Coverage(NamedTuple):
    """What a check judged on one tick. Elsewhere, a lack of findings means nothing."""

    judged: frozenset[Scope]  # An open alert can clear only while its rule's scope is judged.
    #: While a check has any, the monitor is not ``healthy``. What the config does not have, such as
    #: a camera, is no blind spot.
    blind_spots: tuple[BlindSpot, ...] = ()
    #: Pairs of a rule and a place where the robot is not doing what would show that fault, as when
    #: a joint stands still. Such an alert stays open, although its scope is judged.
    untested: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def of(
        cls,
        *judged: Scope,
        blind_spots: Iterable[BlindSpot] = (),
        untested: Iterable[tuple[str, str]] = (),
    ) -> "Coverage":
        return cls(frozenset(judged), tuple(blind_spots), frozenset(untested))


class CheckResult(NamedTuple):
    findings: Sequence[Finding]  # If two findings share an alert, the likelier comes first.
    coverage: Coverage


@dataclass(frozen=True)
class Untestable:
    """A cause that the monitor could not have detected in the data so far."""

    cause: str
    needs: str  # What would make it testable, such as "a turn of 30 degrees or more".


class Check(Protocol):
    """One way of looking for problems. ``monitor.builder`` lists the checks that run.

    A check reads its input, keeps what it must remember in ``state``, and returns findings. It
    never sees an alert or another check, and uses no clock and no file, so that the same frames
    always give the same findings. Subclass this to get the defaults of the optional methods.
    """

    name: str  # Unique. It identifies the check's state in replays, and its coverage in a tick.
    #: The config's modes switch checks on and off by group. With None, it runs whenever any does.
    group: CheckGroup | None
    #: A dataclass of all that the check carries from tick to tick. It may have no fields.
    state: ComponentState
    #: Whether the check is skipped while a topic is stale or invalid, or the tick is shed.
    needs_valid_input: bool = True

    def step(self, inputs: CheckInput) -> CheckResult:
        """Judge one tick. A problem is reported on every tick for as long as it lasts."""

    def skip(self, frame: Frame) -> None:
        """Optional. Called in place of ``step`` on a tick on which the check may not run."""
        return

    def reset(self) -> None:
        """Optional. Called after a gap or jump in the data, or a mode change: empty any windows."""
        return

    def receive(self, time: int, event: JobResult | Request) -> None:
        """Optional. Gets every job result and operator request, whether or not the check runs."""
        return

    def untestable(self) -> list[Untestable]:
        """Optional. The causes that this check could not have found so far."""
        return []
