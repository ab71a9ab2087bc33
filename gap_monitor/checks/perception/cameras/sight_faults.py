"""A moved camera, other light or another colour, against the twin's render; and what that does."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from gap_monitor.checks.perception.cameras.shutter import ShutterEstimator
from gap_monitor.checks.perception.cameras.sight import Comparison
from gap_monitor.checks.perception.common.baseline import Threshold
from gap_monitor.checks.perception.common.judge import Look

#: Each figure is the median of this many comparisons, so that something passing is no fault.
COMPARISONS = 5
#: rad by which the view has turned.
TURNED = Threshold(min_excess=0.02, max_margin=0.01)
#: The change in the logarithm of the light, either way.
LIGHT = Threshold(min_excess=0.25, max_margin=0.1)
#: The change in a body's shares of red and green.
HUE = Threshold(min_excess=0.08, max_margin=0.04)
#: The policy's commands differ by this share of how far they usually move the robot.
ACTION = Threshold(min_excess=0.25, max_margin=0.15)
#: A policy whose commands have always differed by this share cannot be tested in the twin.
STANDING_ACTION_GAP = 0.6
#: The least usual travel, in the unit of a command. A robot that holds still has none.
MIN_TRAVEL = 0.01
#: s of healthy looks that the baseline must hold before its mean counts.
MIN_STANDING_TIME = 2.0
#: A readout time is given once its standard error is under this many s.
MAX_READOUT_ERROR = 0.005
#: It is reported if it is over this many s by three standard errors.
MIN_READOUT = 0.01


class SightJudge:
    """Judges one camera by its latest comparisons with the twin's render."""

    def __init__(self) -> None:
        self._recent: deque[Comparison] = deque(maxlen=COMPARISONS)
        self._squared_travel, self._count = 0.0, 0
        self._learned_travel: float | None = None  # Once the baseline has it, it stays.
        self._shutter = ShutterEstimator()
        self._has_rolling_shutter = False
        self._worst_gap = 0.0
        self._region: str | None = None
        self._has_region = False  # Whether it has been sought for the present gap.

    def add(self, comparison: Comparison) -> None:
        self._recent.append(comparison)
        if comparison.shutter is not None:
            self._shutter.add(comparison.shutter)
        if comparison.action:
            self._squared_travel += comparison.action.travel**2
            self._count += 1

    def levels(self) -> dict[str, float]:
        """The figures of the recent comparisons that are known, by their names in the summary."""
        recent = self._recent
        if len(recent) < COMPARISONS:
            return {}
        yaw, pitch = np.transpose([np.divide(c.gap.shift, c.focal_length) for c in recent]).tolist()
        levels = {
            "light": median(c.gap.light for c in recent),
            "blur": median(c.gap.blur / c.focal_length for c in recent),
            # Content that lies further right and down means a camera turned left and up.
            "yaw": _median_if_known(yaw),
            "pitch": _median_if_known(pitch),
        }
        if (readout := self._shutter.readout) and readout.error < MAX_READOUT_ERROR:
            levels["readout_time"] = readout.time
        if gaps := [c.action.size for c in recent if c.action]:
            levels["action_gap"] = median(gaps) / self._travel
        return {name: level for name, level in levels.items() if not math.isnan(level)}

    @property
    def _travel(self) -> float:
        travel = self._learned_travel or math.sqrt(self._squared_travel / self._count)
        return max(travel, MIN_TRAVEL)

    def judge(self, look: Look, first_fault: int) -> None:
        """Report at most one change, or add its effect to a fault that the picture alone shows.

        Such faults are the findings of ``look`` from the index ``first_fault`` on.
        """
        baseline = look.baseline
        if baseline.has("squared_travel") and not baseline.is_learning:
            self._learned_travel = math.sqrt(baseline.mean("squared_travel"))
        if not (levels := self.levels()):
            return
        gap = levels.get("action_gap")
        if action := self._recent[-1].action:
            look.record("squared_travel", action.travel**2)
        changes = list(self._changes(look, levels))
        matters = gap is not None and look.exceeds("action_gap", gap, ACTION)
        if not all(map(baseline.has, levels.keys() & {"light", "action_gap"})):
            look.note_blind(f"{look.topic} against the twin", "its baseline has no such comparison")
            return
        faults = look.findings[first_fault:]
        worst = self._worst_gap_of_change(look, has_changed=bool(changes or faults))
        if gap is not None and worst and not matters:
            gap, matters = worst, True
        self._has_region &= matters
        effect = "" if gap is None else f". {self._effect(gap, matters=matters)}"
        if faults:
            look.findings[first_fault] = faults[0]._replace(text=faults[0].text + effect)
            return
        look.compared.add("unlike_render")
        if changes:
            text, size, unit = changes[0]
            is_harmless = gap is not None and not matters
            look.report("unlike_render", text + effect, size, unit, expected=is_harmless)
        elif matters:
            look.report("unlike_render", f"Something has changed on {look.topic}{effect}", gap)
        self._judge_shutter(look)
        if gap is not None and look.baseline.seconds >= MIN_STANDING_TIME:
            look.tested.add("always_acts_otherwise")
            if (usual := look.baseline.mean("action_gap")) > STANDING_ACTION_GAP:
                text = (
                    f"The policy acts otherwise on {look.topic} than on its render, by {usual:.0%}"
                )
                look.report("always_acts_otherwise", text, usual)

    def _worst_gap_of_change(self, look: Look, *, has_changed: bool) -> float:
        """The highest gap in action since the picture changed; 0 unless it was unusually high.

        A policy may need its eyes only for a moment, as when it aims a grasp.
        """
        if action := self._recent[-1].action:
            newest = action.size / self._travel
            look.record("newest_action_gap", newest)
            if has_changed and newest > look.baseline.limit("newest_action_gap", ACTION):
                self._worst_gap = max(self._worst_gap, newest)
        self._worst_gap *= has_changed
        return self._worst_gap

    def _judge_shutter(self, look: Look) -> None:
        if not (readout := self._shutter.readout):
            return
        is_known = self._has_rolling_shutter and abs(readout.time) > MIN_READOUT
        self._has_rolling_shutter = is_known or abs(readout.time) - 3 * readout.error > MIN_READOUT
        look.tested.add("rolling_shutter")
        if self._has_rolling_shutter:
            text = (
                f"{look.topic} takes its rows over {1e3 * abs(readout.time):.0f} ms, "
                "and the twin's camera all at once"
            )
            look.report("rolling_shutter", text, readout.time, "s")

    def _changes(self, look: Look, levels: dict[str, float]) -> Iterator[tuple[str, float, str]]:
        """The text, the size and the unit of each change. An earlier one can mimic a later one."""
        topic = look.topic
        if "yaw" in levels:
            turn = _departure(look, {"yaw": levels["yaw"], "pitch": levels["pitch"]})
            if look.exceeds("turned", turn, TURNED):
                yield (
                    f"The view of {topic} has moved by {math.degrees(turn):.1f} degrees",
                    turn,
                    "rad",
                )
        else:
            look.note_blind(f"the aim of {topic}", "its pictures are too unlike the twin's")
        light = math.log(levels["light"])
        if look.exceeds("relit", _departure(look, {"light": light}), LIGHT):
            ratio = math.exp(light - look.baseline.mean("light"))
            yield f"The light on {topic} is {ratio:.0%} of what it was", ratio, ""
        for body, name in self._recent[-1].body_names.items():
            hues = [c.gap.hues[body] for c in self._recent if body in c.gap.hues]
            if len(hues) == COMPARISONS:
                red, green = np.median(hues, axis=0).tolist()
                change = _departure(look, {f"{name}/red": red, f"{name}/green": green})
                if look.exceeds(f"{name}/hue", change, HUE):
                    yield f"{name} has another colour on {topic}", change, ""

    def _effect(self, gap: float, *, matters: bool) -> str:
        if not matters:
            return "The policy's commands are hardly changed"
        if not self._has_region and (action := self._recent[-1].action):
            self._region, self._has_region = action.region(), True
        where = f", most by the picture's {self._region}" if self._region else ""
        return f"It changes the policy's commands by {gap:.0%} of their usual travel{where}"


def _departure(look: Look, values: dict[str, float]) -> float:
    """Record some measures, and return their distance from their healthy means, if those exist."""
    for name, value in values.items():
        look.record(name, value)
    if not all(map(look.baseline.has, values)):
        return 0.0
    return math.dist(list(values.values()), [look.baseline.mean(name) for name in values])


def _median_if_known(values: Sequence[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return median(known) if 2 * len(known) > len(values) else math.nan
