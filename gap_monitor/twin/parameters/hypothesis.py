"""``Hypothesis``: how the diagnosis varies a quantity to explain a gap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gap_monitor.twin.parameters.scenario import Scenario
from gap_monitor.twin.parameters.variables import ArrayEntry, RobotChange
from gap_monitor.utils.enums import StrEnum
from gap_monitor.utils.jit import Floats

#: The default finite-difference step of a ratio, as a logarithm.
RATIO_STEP = 0.2
#: The bounds of a ratio, in steps below and above 1. At the lower bound a motor is all but dead.
MAX_STEPS_DOWN = 25
MAX_STEPS_UP = 10

#: The parameter of ``Hypothesis.one_of`` is the number of its change, so it is on above this.
SWITCHED_ON = 0.5

ScenarioChange = Callable[[Scenario, float], None]


class Variant(StrEnum):
    """Tells apart hypotheses that have the same cause and place.

    The diagnosis keeps one hypothesis for each variant. The values are stored in users' files.
    """

    NONE = ""
    ALL_SERVOS = "all"
    IMPULSE = "knock"  # A push that comes and goes.
    OFF_CENTRE = "off_centre"  # A payload away from its body's centre of mass.
    UNSEEN = "unseen"  # A weak motor whose reported effort does not show it.
    ZERO = "zero"  # A bias of the encoder that the servo's feedback loop also uses.
    GYRO = "gyro"
    SHORTFALL = "shortfall"  # A dead band that is also missing from every larger command.
    VELOCITY = "velocity"
    TILT = "tilt"
    REVERSED = "reversed"  # An axis, a motor or all rotors turn the other way.
    READINGS = "readings"  # Their order, and not that of the commands.
    GROUP = "group"  # Several servos that are alike.
    WEIGHTLESS = "weightless"  # The driver compensates gravity, and the config does not say so.
    FADING = "fading"  # A motor that gets weaker all the time.
    ROTORS = "rotors"
    MOUNT = "mount"  # The whole IMU, and not the gyro alone.
    Z_DOWN = "z_down"
    OTHER_LINK = "other_link"
    TURN = "turn"  # Of a wheeled base, as are the next two.
    VEER = "veer"
    WHEELS = "wheels"


#: These variants make a choice that is not among their parameters: which servos, the moment of a
#: push, or a misreported effort. The choice adds one to ``complexity``.
_WITH_EXTRA_FREEDOM = (Variant.ALL_SERVOS, Variant.GROUP, Variant.IMPULSE, Variant.UNSEEN)


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    """One way in which the robot might differ from its twin, with one to six parameters.

    The registry fills in ``cause``, and ``where`` if the declaration leaves it out.
    """

    #: Changes a scenario by the parameters, which are all zero for no change.
    apply: Callable[[Scenario, Floats], None]
    #: The finite-difference step of each parameter: about the size of a small fault, so that its
    #: effect stands clear of the noise. Empty for a fault that is either there or not.
    steps: tuple[float, ...]
    unit: str = ""  # The unit of the estimate. Empty for a ratio.
    #: Maps the parameters to the alert's estimate. Default: the sole parameter, or their norm.
    estimator: Callable[[Floats], float] | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)  # The same bounds for every parameter.
    #: Whether parameters within the bounds are physically possible together.
    is_possible: Callable[[Floats], bool] = lambda _: True
    #: Values of the parameter to try outright, where its effect is far from linear.
    grid: tuple[float, ...] = ()
    #: The least norm of the parameters that is worth a standing alert. With None, the cause is
    #: named only when it starts during a run.
    min_notable: float | None = None
    #: How far below and above the fitted parameter the true one may lie, for reasons that no amount
    #: of these data could settle. The interval is widened by that.
    doubt: tuple[float, float] = (0.0, 0.0)
    is_rare: bool = False  # Whether it is a rare form of its cause; see ``Cause.is_rare``.
    variant: Variant = Variant.NONE
    cause: str = ""
    where: str = ""

    @property
    def key(self) -> str:
        """The identifier of the hypothesis, which baselines and replays store."""
        return f"{self.cause} {self.where} {self.variant}".strip()

    @property
    def is_impulse(self) -> bool:
        return self.variant is Variant.IMPULSE

    @property
    def parameter_count(self) -> int:
        return max(1, len(self.steps))

    @property
    def complexity(self) -> int:
        """The number of degrees of freedom. Of two hypotheses that fit alike, the simpler wins."""
        return self.parameter_count + (1 if self.variant in _WITH_EXTRA_FREEDOM else 0)

    def estimate(self, parameters: Floats) -> float:
        """The size of the fault, in ``unit``."""
        if self.estimator:
            return float(self.estimator(parameters))
        return float(parameters[0] if len(parameters) == 1 else np.linalg.norm(parameters))

    @classmethod
    def additive(
        cls, entry: ArrayEntry, *, step: float, bounds: tuple[float, float] | None = None
    ) -> "Hypothesis":
        """A hypothesis that adds its parameter to ``entry``. By default the sum must be >= 0."""
        return cls(
            apply=lambda scenario, parameters: entry.add(scenario.robot, parameters[0]),
            steps=(step,),
            unit=entry.unit,
            bounds=bounds or (-entry.nominal, math.inf),
        )

    @classmethod
    def ratio(
        cls,
        scale: ScenarioChange,
        *,
        step: float = RATIO_STEP,
        min_notable: float | None = None,
        variant: Variant = Variant.NONE,
        where: str = "",
    ) -> "Hypothesis":
        """A hypothesis that passes a factor to ``scale``. Its parameter is the factor's log."""
        return cls(
            apply=lambda scenario, parameters: scale(scenario, math.exp(parameters[0])),
            steps=(-step,),
            estimator=lambda parameters: math.exp(parameters[0]),
            bounds=(-MAX_STEPS_DOWN * step, MAX_STEPS_UP * step),
            min_notable=min_notable,
            variant=variant,
            where=where,
        )

    @classmethod
    def one_of(
        cls,
        changes: Sequence[Callable[[Scenario], None]],
        variant: Variant = Variant.NONE,
        *,
        estimate: float = math.nan,
        where: str = "",
    ) -> "Hypothesis":
        """A mistake with no size. The parameter numbers the ``changes`` that undo it, from 1."""

        def apply(scenario: Scenario, number: Floats) -> None:
            if number[0] > SWITCHED_ON:
                changes[round(number[0]) - 1](scenario)

        return cls(
            apply=apply,
            steps=(),
            estimator=lambda _: estimate,
            grid=tuple(range(1, len(changes) + 1)),
            min_notable=SWITCHED_ON,
            variant=variant,
            where=where,
        )

    @classmethod
    def limit(
        cls,
        set_limit: RobotChange,
        reference: float,
        unit: str,
        *,
        step: float,
        bounds: tuple[float, float],
        grid: tuple[float, ...],
    ) -> "Hypothesis":
        """A hypothesis that sets a limit. Its parameter is log(limit / ``reference``).

        A limit has no effect until it is reached, so it is found on a ``grid`` first.
        """

        def limit_at(parameters: Floats) -> float:
            return reference * math.exp(parameters[0])

        return cls(
            apply=lambda scenario, parameters: set_limit(scenario.robot, limit_at(parameters)),
            steps=(-step,),
            unit=unit,
            estimator=limit_at,
            bounds=bounds,
            grid=grid,
        )


def on_robot(change: RobotChange) -> ScenarioChange:
    """Wrap ``change`` so that it acts on a scenario's robot, and leaves the data alone."""
    return lambda scenario, size: change(scenario.robot, size)


def logarithms(*factors: float) -> tuple[float, ...]:
    return tuple(np.log(factors).tolist())
