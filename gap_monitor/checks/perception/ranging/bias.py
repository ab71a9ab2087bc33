"""Follows a range sensor's bias when there is no scene, and says where a bias would not show."""

import math
from collections import deque
from statistics import median

import numpy as np

from gap_monitor.alerts.finding import Finding
from gap_monitor.checks.perception.common.baseline import Threshold
from gap_monitor.checks.perception.common.judge import Look
from gap_monitor.checks.perception.common.window import SlidingWindow
from gap_monitor.checks.perception.ranging.expectation import MIN_RANGE_BIAS
from gap_monitor.checks.perception.ranging.local_map import Motion
from gap_monitor.checks.perception.ranging.range_steps import StepDetector
from gap_monitor.checks.perception.ranging.walls import Wall, measure_walls
from gap_monitor.utils.jit import Floats

#: A view in which only a bias of more than this many m would show is a blind spot.
MAX_UNSEEN_BIAS = 0.1
#: The share of its size by which a step may be misjudged. A step back within this ends the bias.
STEP_TOLERANCE = 0.3

#: s between two measurements of the walls, which cost as much as all else in a look.
WALL_PERIOD = 0.3
#: m of bias that the walls must show, beyond what they show when healthy. Real walls are not quite
#: straight, so it is more than ``MIN_RANGE_BIAS``.
BEND = Threshold(min_excess=0.04, max_margin=MIN_RANGE_BIAS)
#: Walls that have always shown more than this many m mean a standing bias.
MIN_STANDING_BEND = 0.06
#: s over which the median of the walls' bias is taken.
BEND_WINDOW = 1.5
#: The fewest measurements that this median needs.
MIN_BEND_LOOKS = 4
#: The walls, of any quality, that it takes to show that a bias is gone.
WALLS_TO_CLEAR = 24
#: The share of those walls that must show less than half of the bias.
MIN_CLEARING_SHARE = 0.9

#: Marks the text of a step that no wall has confirmed, since a restart keeps an alert's text.
_LEAPT = "leapt by"


def note_unseen_bias(look: Look, smallest: float) -> None:
    """Note a blind spot if ``smallest``, the least bias in m that would show, is too large."""
    if smallest > MAX_UNSEEN_BIAS:
        size = f"{100 * smallest:.0f} cm" if math.isfinite(smallest) else ""
        look.note_blind(f"the range bias of {look.topic}", "too few surfaces are in view", size)


def describe_bias(topic: str, bias: float) -> str:
    return f"{topic} reads {100 * abs(bias):.1f} cm too {'far' if bias > 0 else 'near'}"


class BiasTracker:
    """Finds a bias by a step in the ranges or by bent walls, and holds it until it is undone.

    Later sweeps agree with each other whatever the bias, so only a step back, or walls that are
    straight again, can show that it is gone.
    """

    def __init__(self) -> None:
        self._steps = StepDetector()
        self._bias = 0.0  # m more than when healthy; 0 if none is known.
        # A wrong scale makes a step too, but bends no wall. So straight walls disprove only a bias
        # that has bent them.
        self._has_bent_walls = False
        self._since_walls = WALL_PERIOD  # s
        self._forget_walls()

    def _forget_walls(self) -> None:
        self._bends = SlidingWindow[tuple[float, float]](BEND_WINDOW, MIN_BEND_LOOKS)
        self._wall_biases: deque[float] = deque(maxlen=WALLS_TO_CLEAR)  # m more than when healthy.

    def recall(self, finding: Finding) -> None:
        self._bias, self._has_bent_walls = finding.estimate or 0.0, _LEAPT not in finding.text

    def judge(self, look: Look, returns: Floats, motion: Motion, *, is_planar: bool) -> None:
        """Take a sweep's (n, 3) returns."""
        step = self._steps.step(returns, motion, is_planar=is_planar)
        if step is not None:
            total = self._bias + step
            is_undone = abs(total) < max(MIN_RANGE_BIAS, STEP_TOLERANCE * abs(step))
            self._bias, self._has_bent_walls = 0.0 if is_undone else total, False
            self._forget_walls()
        self._since_walls += look.duration
        if is_planar and self._since_walls >= WALL_PERIOD:
            self._since_walls = 0.0
            walls = measure_walls(returns)
            self._retest(look, walls)
            self._judge_bend(look, sorted(wall.bias for wall in walls if wall.is_exact))
        look.tested.add("range_bias")
        if self._bias and self._has_bent_walls:
            look.report("range_bias", describe_bias(look.topic, self._bias), self._bias, "m")
        elif self._bias:
            text = f"The ranges on {look.topic} {_LEAPT} {100 * self._bias:+.1f} cm"
            look.findings.append(
                Finding("range_bias", look.topic, text, self._bias, "m", rivals=("sensor_scale",))
            )
        note_unseen_bias(look, self._steps.smallest_step)
        self._judge_standing(look)

    def _judge_bend(self, look: Look, biases: list[float]) -> None:
        """Find a bias on which most walls agree. A single wall may really be curved."""
        if len(biases) < 2:
            return
        middle = biases[(len(biases) - 1) // 2], biases[len(biases) // 2]
        if not (bends := self._bends.add(look.time, middle)):
            return
        low, high = np.median(bends, axis=0).tolist()
        look.record("bend", (low + high) / 2)
        has_grown = look.exceeds("bent out", low, BEND)
        has_shrunk = look.exceeds("bent in", -high, BEND)
        if has_grown or has_shrunk:
            self._bias, self._has_bent_walls = (low + high) / 2 - look.baseline.mean("bend"), True

    def _retest(self, look: Look, walls: list[Wall]) -> None:
        """Drop the bias if enough walls are as straight as when healthy."""
        biases = self._wall_biases
        biases.extend(wall.bias - look.baseline.mean("bend") for wall in walls)
        if not self._bias or len(biases) < WALLS_TO_CLEAR:
            return
        share_unbent = float(np.mean(np.divide(biases, self._bias) < 0.5))
        if share_unbent <= 1 - MIN_CLEARING_SHARE:
            self._has_bent_walls = True
        is_straight = share_unbent >= MIN_CLEARING_SHARE and abs(median(biases)) < MIN_RANGE_BIAS
        if is_straight and self._has_bent_walls:
            self._bias = 0.0

    def _judge_standing(self, look: Look) -> None:
        """Report a bias that the baseline has, by walls that agreed on it."""
        baseline = look.baseline
        if self._bias or baseline.is_learning:
            return
        look.tested.add("standing_range_bias")
        if max(baseline.mean("bent out"), baseline.mean("bent in")) > MIN_STANDING_BEND:
            bias = baseline.mean("bend")
            look.report("standing_range_bias", describe_bias(look.topic, bias), bias, "m")
