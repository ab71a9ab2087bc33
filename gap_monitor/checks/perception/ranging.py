"""Judging a range sensor, against the scene or against its own last sweeps."""

import math
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.checks.perception import tally
from gap_monitor.checks.perception.aligning import CLOSE, Aligner, behind, offset
from gap_monitor.checks.perception.geometry import dots, turn_of
from gap_monitor.checks.perception.holes import TRIALS, Holes, surrounded
from gap_monitor.checks.perception.memory import Memory, agrees, bias_step, widest
from gap_monitor.checks.perception.noise import noise_by_range
from gap_monitor.checks.perception.objects import Objects, Thing, in_front
from gap_monitor.checks.perception.scenes import Scene
from gap_monitor.checks.perception.sensor_check import Check, Recent
from gap_monitor.checks.perception.silence import Silence, span_of
from gap_monitor.checks.perception.sweeps import CLOUD_GRID, Grid
from gap_monitor.checks.perception.views import View
from gap_monitor.config.perception import RangeSensor
from gap_monitor.config.schema import Config
from gap_monitor.twin.shapes import ORIGIN, Pose
from gap_monitor.utils.jit import Flags, Floats

#: The least excess over a healthy sensor that is a fault. Shares of rays that drop out singly,
#: that do so in one sector, that are dead, and that drop out in runs:
DROPOUT, SECTOR_DROPOUT, DEAD, BURSTS = 0.07, 0.25, 0.15, 0.28
#: rad of vanished surface, m of bias, and times the noise, which must also grow by some m.
BLOCKED, BIAS, NOISIER, NOISE = 0.22, 0.025, 2.5, 0.008
#: m of bias against the scene that is reported even if it was always there.
STANDING_BIAS = 0.035
#: rad. A range that outlasts such a turn rides with the sensor: if the scene lacks it; if near.
RIDING, RIDING_NEAR = 0.4, 1.5
#: s for which a step in bias is reported. With no scene, nothing shows that it is still there.
STEP_SHOWN = 30.0


class Expectation(NamedTuple):
    ranges: Floats
    likely: Flags  # Cells that should return.
    due: Floats  # From 0 to 1: how sure that is, if the cell stays silent.
    foreign: Flags  # Returns that nothing known explains.
    smooth: Floats  # Ranges less what is known of their course, for finding the noise.


class Marks(NamedTuple):
    """Points for display, in the robot's ``frame``."""

    missing: Floats
    unexpected: Floats


class RangeCheck(Check):
    def __init__(
        self, config: Config, sensor: RangeSensor, scene: Scene | None, learning_time: float
    ) -> None:
        super().__init__(config, sensor.topic, learning_time)
        self._sensor, self._settings, self._scene = sensor, config.perception, scene
        self._aligner = Aligner(scene) if scene else None
        self._memory, self._objects, self._tally = Memory(), Objects(), tally.Tally()
        self._silence: Silence | None = None
        self._holes, self._losses = Holes(), Recent[float](0.65, 3)
        self._biases, self._noises = Recent[float](1.0, 3), Recent[tuple[float, float]](1.0, 3)
        self._poses = Recent[tuple[float, float, bool]](0.8, 3)
        self._last_pose, self._stepped = ORIGIN, (0.0, 0.0)
        self._things: list[Thing] = []
        self._pose_error: list[float] | None = None
        self.marks = Marks(np.zeros((0, 3)), np.zeros((0, 3)))

    def look(self, time: float, view: View) -> None:
        self._begin(time)
        ranges, silence = view.ranges, self._silence_for(view.sweep.grid)
        expected = self._of_scene(view) if self._aligner else self._of_memory(view)
        turn, self._last_pose = turn_of(self._last_pose.inverse().of(view.pose))[2], view.pose
        turn *= self.looks > 1
        covered = self._covered(silence, view, expected.foreign, turn)
        returned = np.isfinite(ranges) & ~covered
        silence.note(self._seconds, turn, returned)
        if self.usual.is_learning:
            silence.learn(returned, view.sweep.counts)
        due = expected.due if self._scene else np.maximum(expected.due, silence.swept())
        self._judge_silence(silence, view, due, covered)
        judged = ~(view.own | silence.blind | covered) & (silence.held == 0)
        self._judge_holes(view, expected, judged, silence.fill(view.sweep.counts))
        self._judge_noise(view, np.where(returned, expected.smooth, np.nan))
        missing = (
            expected.likely
            & ~(view.own | silence.blind)
            & np.isinf(ranges)
            & np.isfinite(expected.ranges)
        )
        foreign = covered | (expected.foreign & ~view.own & bool(self._scene))
        self.marks = Marks(
            view.shown.placed(view.directions[missing] * expected.ranges[missing, None]),
            view.shown.placed(view.directions[foreign] * ranges[foreign, None]),
        )
        self._end("unexpected_object", "standing_range_bias", "blind_sector")

    def _covered(self, silence: Silence, view: View, foreign: Flags, turn: float) -> Flags:
        """Returns from something on the sensor, or on the robot and not masked."""
        outlasted = silence.outlasted(view.ranges, turn)
        riding = foreign & (outlasted > RIDING)
        if not self._scene:  # A floor keeps its range too, so only a flat scan can tell.
            riding = (outlasted > RIDING_NEAR) & (view.ranges < 1) & (silence.grid.rows == 1)
        covered: Flags = ~view.own & (riding | (foreign & (view.ranges <= self._sensor.near)))
        return covered

    def _silence_for(self, grid: Grid) -> Silence:
        if self._silence is None or self._silence.grid != grid:
            self._silence = Silence(grid)
        return self._silence

    @property
    def grid(self) -> Grid | None:
        return self._silence.grid if self._silence else None

    def _of_scene(self, view: View) -> Expectation:
        assert self._aligner is not None
        assert self._scene is not None
        grid, said = view.sweep.grid, view.in_scene.of(view.pose)
        used = np.isfinite(view.ranges) & ~view.own & (view.ranges >= self._sensor.near)
        match = self._aligner.match(self._time, said, view.directions[used], view.ranges[used])
        lost = match.is_lost and int(used.sum()) >= 30
        pose, bias = (said, 0.0) if match.is_lost else (match.pose, match.bias)
        self._judge_pose(said, pose, lost)
        rays, ranges = view.directions @ pose.axes.T, view.ranges - bias
        hits = self._scene.cast(pose.position, rays, 1e3)
        past, facing = behind(hits, rays, ranges), np.abs(dots(hits.normals, rays))
        reached = hits.ranges < 0.9 * view.sweep.max_range
        foreign = in_front(grid, hits, ranges, past, self._scene.grain) & (not lost)
        foreign |= (view.ranges < self._sensor.near) & ~(
            hits.ranges < view.ranges + 0.15 + self._sensor.min_range
        )
        self._judge_objects(pose, view.directions, ranges, foreign & used)
        met = used & (np.abs(past) < CLOSE + self._scene.grain) & (facing > 0.5) & (not lost)
        errors = np.subtract(view.ranges, hits.ranges, out=np.full(grid.size, np.nan), where=met)
        self._tally.add(tally.BIAS, view.sectors[met], hits.ranges[met], errors[met])
        self._judge_bias(bias if match.bias_doubt < 0.4 * BIAS and not match.is_lost else None)
        smooth = (
            errors
            if not self._scene.grain
            else np.where(met & (grid.rows == 1), view.ranges, np.nan)
        )
        likely = reached & (facing > 0.25) & (not lost)  # A ray that grazes seldom returns.
        return Expectation(hits.ranges, likely, np.array(likely, float), foreign, smooth)

    def _of_memory(self, view: View) -> Expectation:
        grid, memory = view.sweep.grid, self._memory
        recalled = memory.recall(self._time, view.pose, view.sweep, view.ranges, view.smear)
        foreign = np.isfinite(view.ranges) & ~agrees(grid, recalled.ranges, view.ranges)
        ranges = np.where(
            view.own | (foreign & (view.ranges < self._sensor.near)), np.inf, view.ranges
        )
        if step := bias_step(grid, recalled, view.directions, ranges):
            self._stepped = (
                self._time,
                step + self._stepped[1] * (self._time - self._stepped[0] < STEP_SHOWN),
            )
        if abs(step := self._stepped[1]) > BIAS and self._time - self._stepped[0] < STEP_SHOWN:
            self._find(
                "range_bias", f"The ranges on {self.topic} leapt by {100 * step:+.1f} cm", step, "m"
            )
        memory.update(grid, recalled, view.directions, ranges)
        smooth = np.where(np.isfinite(ranges) & (grid.rows == 1), ranges, np.nan)
        likely = widest(grid, recalled.trust) > 0.3
        return Expectation(recalled.ranges, likely, memory.solid(grid, recalled), foreign, smooth)

    def _judge_pose(self, said: Pose, pose: Pose, lost: bool) -> None:
        shift, turn = (float(np.linalg.norm(own)) for own in offset(said, pose))
        if not (recent := self._poses.add(self._time, (shift, turn, lost))):
            return
        shift, turn, mostly_lost = np.median(recent, axis=0).tolist()
        self._pose_error = None if mostly_lost else [round(shift, 3), round(turn, 4)]
        furthest, widest_turn = self._settings.pose_tolerance
        if mostly_lost:
            self._find("misplaced", f"{self.topic} fits the scene nowhere near the robot's pose")
        elif shift > furthest or turn > widest_turn:
            apart = f"{shift:.2f} m and {turn:.2f} rad from the robot's pose"
            text = f"{self.topic} is sound, but fits the scene {apart}"
            self._find("misplaced", text, *((shift, "m") if shift > furthest else (turn, "rad")))

    def _judge_objects(
        self, pose: Pose, directions: Floats, ranges: Floats, foreign: Flags
    ) -> None:
        assert self._silence is not None
        foreign = foreign & (self._silence.held == 0)
        points = pose.placed(directions[foreign] * ranges[foreign, None])
        self._things = things = self._objects.step(self._time, points, pose.position)
        if things:
            words = [
                f"{own.width:.1f} m wide at x {own.position[0]:.1f}, y {own.position[1]:.1f}"
                + f", moving at {own.speed:.1f} m/s" * bool(own.speed)
                for own in things[:3]
            ] + [f"{len(things) - 3} more"] * (len(things) > 3)
            text = f"{self.topic} sees what the scene lacks: {'; '.join(words)}"
            self._find(
                "unexpected_object",
                text,
                things[0].distance,
                "m",
                expected=self._settings.objects == "info",
            )

    def _judge_bias(self, bias: float | None) -> None:
        """None where the view cannot tell bias from position, as before a single wall."""
        assert self._scene is not None
        if bias is None or not (recent := self._biases.add(self._time, bias)):
            return
        bias, grain = median(recent), self._scene.grain
        text = f"{self.topic} reads {100 * abs(bias):.1f} cm too {'far' if bias > 0 else 'near'}"
        if self._exceeds("far", bias, BIAS, BIAS / 2) | self._exceeds(
            "near", -bias, BIAS, BIAS / 2
        ):
            self._find("range_bias", text, bias, "m")
        elif (
            min(abs(bias), abs(self.usual.mean("far"))) > STANDING_BIAS + grain / 2
            and self.usual.seconds > 2
        ):
            self._find("standing_range_bias", text, bias, "m")

    def _judge_silence(self, silence: Silence, view: View, due: Floats, covered: Flags) -> None:
        grid, due = silence.grid, np.maximum(due, covered) * ~view.own
        patch = silence.worst(np.maximum(due, silence.held) * ~silence.blind)
        lost = min(self._losses.add(self._time, patch.lost), default=0.0)
        # Of a flat scan, the last sweeps say less than a scene: one table leg can hide a wall.
        least = BLOCKED if self._scene or grid.rows > 1 else 1.3 * BLOCKED
        rule = "occlusion" if self._exceeds("lost", lost, least, BLOCKED / 4) else ""
        silence.held = patch.due * bool(rule)
        # A cloud does not say where its sensor looks.
        if not rule and self._scene and grid != CLOUD_GRID and not self.usual.is_learning:
            patch = silence.worst(due * silence.blind)
            rule = "blind_sector" if patch.lost > BLOCKED else ""
        if rule and patch.lost:
            is_near = (covered * patch.due).sum() > 0.3 * patch.due.sum()
            start, width = span_of(
                grid, (patch.due > patch.due.max() / 8) & (covered | (not is_near))
            )
            what = "is covered" if is_near else "sees nothing"
            self._find(
                rule, f"{self.topic} {what} {_sector(start, width)}", width + grid.step, "rad"
            )

    def _judge_holes(self, view: View, expected: Expectation, judged: Flags, fill: Floats) -> None:
        likely, ranges = expected.likely & judged, expected.ranges
        tried = surrounded(view) & likely
        # With a scene, the report also has the wide gaps, such as those that glass leaves.
        told = likely if self._scene else tried & np.isfinite(ranges)
        self._tally.add(tally.DROPOUT, view.sectors[told], ranges[told], 1 - fill[told])
        fresh, single, every = self._holes.step(self._time, view, judged, tried, fill)
        whole, parts = fresh.at_least()
        self._measures["share"] = single.whole if single.trials.sum() >= TRIALS else math.nan
        beyond = [
            self._exceeds("sector", float(parts.max()), SECTOR_DROPOUT, 0.1),
            self._exceeds("holes", whole, DROPOUT, 0.03),
            self._exceeds("dead", single.at_least()[0], DEAD, 0.03),
            self._exceeds("bursts", every.at_least()[0], BURSTS, 0.03),
        ]
        if any(beyond):
            share, place = (single if any(beyond[:3]) else every).whole, ""
            worst, width = int(parts.argmax()), 2 * math.pi / tally.SECTORS
            local = fresh.holes[worst] / max(1, fresh.trials[worst])
            if beyond[0] and local > 2.5 * share:
                share, place = local, f" {_sector(worst * width - math.pi, width)}"
            healthy = f"against {max(0, self.usual.mean('share')):.0%} when healthy"
            self._find(
                "ray_dropout",
                f"{self.topic} drops {share:.0%} of its rays{place}, {healthy}",
                float(share),
            )

    def _judge_noise(self, view: View, smooth: Floats) -> None:
        """A rough surface looks noisy too, so most bands of range must agree."""
        pairs = []
        for name, size in noise_by_range(view, smooth, self._tally).items():
            self._measures[name] = size
            if usual := self.usual.mean(name):
                # Ranges come in steps of a mm, so some bands show no noise at all.
                pairs.append((size / max(usual, 0.002), size))
        if len(pairs) > 1 and (
            recent := self._noises.add(self._time, sorted(pairs)[len(pairs) // 4])
        ):
            ratio, size = np.median(recent, axis=0).tolist()
            beyond = self._exceeds("noisier", ratio, 0.0, 0.5) and ratio > NOISIER
            if beyond and size * (1 - 1 / ratio) > NOISE:
                self._find(
                    "range_noise",
                    f"{self.topic} is {ratio:.1f} times as noisy as when healthy",
                    ratio,
                )

    def summary(self) -> dict[str, Any]:
        found = (
            super().summary()
            | {"against": "scene" if self._scene else "last sweeps"}
            | self._tally.summary()
        )
        if self._scene:
            found |= {
                "pose_error": self._pose_error,
                "objects": [own._asdict() for own in self._things],
            }
        return found

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"cells": self._silence and self._silence.saved()}

    def restore(self, saved: dict[str, Any]) -> None:
        super().restore(saved)
        self._silence = Silence.restored(saved["cells"])


def _sector(start: float, width: float) -> str:
    ends = (f"{(math.degrees(own) + 180) % 360 - 180:.0f}" for own in (start, start + width))
    return "from {} to {} degrees".format(*ends)
