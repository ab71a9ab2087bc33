"""Judging a range sensor, against the scene or against its own last sweeps."""

import math
from collections import deque
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.config.perception import RangeSensor
from gap_monitor.config.schema import Config
from gap_monitor.core.jit import Floats
from gap_monitor.perception import kernels, tally
from gap_monitor.perception.aligning import CLOSE, Aligner, behind, offset
from gap_monitor.perception.check import Check, Recent
from gap_monitor.perception.geometry import dots, turn_of
from gap_monitor.perception.memory import Memory, agrees, bias_step, widest
from gap_monitor.perception.objects import Objects, Thing, in_front
from gap_monitor.perception.scenes import Scene
from gap_monitor.perception.silence import Flags, Silence, span_of
from gap_monitor.perception.sweeps import CLOUD_GRID, Grid
from gap_monitor.perception.views import View
from gap_monitor.twin.shapes import ORIGIN, Pose

#: The least excess over a healthy sensor that is a fault: shares of rays, in all and in a sector,
DROPOUT, SECTOR_DROPOUT = 0.08, 0.3
#: rad of vanished surface, m of bias, and times the noise, which must also grow by some m.
BLOCKED, BIAS, NOISIER, NOISE = 0.17, 0.025, 2.2, 0.008
#: m of bias against the scene that is reported even if it was always there.
STANDING_BIAS = 0.035
#: rad. A wider gap in a surface is no dropout, but an opening or a blocked view.
HOLE = 0.12
#: Rays that a share of dropout is taken over, if the last few s have so many.
TRIALS = 80
#: s for which a step in bias is reported. With no scene, nothing shows that it is still there.
STEP_SHOWN = 30.0


class Expectation(NamedTuple):
    ranges: Floats
    trust: Floats  # From 0 to 1: how surely each cell should return.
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
        self._holes: deque[tuple[float, Floats]] = deque(maxlen=200)
        self._biases, self._noises = Recent[float](1.0, 3), Recent[tuple[float, float]](1.0, 3)
        self._poses = Recent[tuple[float, float, bool]](0.8, 3)
        self._last_pose, self._stepped = ORIGIN, (0.0, 0.0)
        self._things: list[Thing] = []
        self._pose_error: list[float] | None = None
        self.marks = Marks(np.zeros((0, 3)), np.zeros((0, 3)))

    def look(self, time: float, view: View) -> None:
        self._begin(time)
        grid, ranges, silence = view.sweep.grid, view.ranges, self._silence_for(view.sweep.grid)
        expected = self._of_scene(view) if self._aligner else self._of_memory(view)
        turn, self._last_pose = turn_of(self._last_pose.inverse().of(view.pose))[2], view.pose
        riding = silence.riding(ranges, turn) & (
            expected.foreign if self._scene else (ranges < 1) & (grid.rows == 1)
        )
        covered = ~view.own & ((expected.foreign & (ranges < self._sensor.near)) | riding)
        returned = np.isfinite(ranges) & ~covered
        trust = expected.trust * ~view.own
        silence.note(
            self._seconds,
            returned,
            np.maximum(covered, trust if self._scene else widest(grid, trust) ** 2),
        )
        if self.usual.is_learning:
            silence.learn(returned, view.sweep.counts)
        self._judge_silence(silence, view, covered)
        trust = trust * ~(silence.blind | silence.held)
        self._judge_holes(
            view, expected, trust, np.where(returned, silence.fill(view.sweep.counts), 0)
        )
        self._judge_noise(view, expected, returned)
        missing, foreign = (
            (trust > 0.5) & ~np.isfinite(ranges),
            ~view.own & (covered | expected.foreign & bool(self._scene)),
        )
        self.marks = Marks(
            *(
                view.shown.placed(view.directions[own] * lengths[own, None])
                for own, lengths in ((missing, expected.ranges), (foreign, ranges))
            )
        )
        self._end("unexpected_object", "standing_range_bias", "blind_sector")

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
        lost = match.is_lost and used.sum() >= 30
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
        # A ray that grazes a surface seldom returns.
        return Expectation(
            hits.ranges, 1.0 * (reached & (facing > 0.25) & (not lost)), foreign, smooth
        )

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
        return Expectation(recalled.ranges, recalled.trust, foreign, smooth)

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
            text = f"{self.topic} is sound, but fits the scene {shift:.2f} m and {turn:.2f} rad from the robot's pose"
            self._find("misplaced", text, *((shift, "m") if shift > furthest else (turn, "rad")))

    def _judge_objects(
        self, pose: Pose, directions: Floats, ranges: Floats, foreign: Flags
    ) -> None:
        assert self._silence is not None
        foreign = foreign & ~self._silence.held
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

    def _judge_silence(self, silence: Silence, view: View, covered: Flags) -> None:
        grid = silence.grid
        patch = silence.worst(~silence.blind & ~view.own)
        rule = "occlusion" if self._exceeds("lost", patch.lost, BLOCKED, BLOCKED / 2) else ""
        silence.held = patch.cells & bool(rule)
        # A cloud does not say where its sensor looks.
        if not rule and self._scene and grid != CLOUD_GRID and not self.usual.is_learning:
            patch = silence.worst(silence.blind & ~view.own)
            rule = "blind_sector" if patch.lost > BLOCKED else ""
        if rule:
            start, width = span_of(grid, patch.cells)
            ends = f"from {math.degrees(start):.0f} to {(math.degrees(start + width) + 180) % 360 - 180:.0f} degrees"
            is_near = covered[patch.cells].mean() > 0.3
            text = f"{self.topic} {'is covered' if is_near else 'sees nothing'} {ends}"
            self._find(rule, text, width + grid.step, "rad")

    def _judge_holes(self, view: View, expected: Expectation, trust: Floats, fill: Floats) -> None:
        """Only holes in a surface that is still seen count, so that open space is no dropout."""
        grid = view.sweep.grid
        inside = np.empty((grid.rows, grid.columns), bool)
        kernels.bracketed(
            view.ranges.reshape(inside.shape), grid.step, max(5, round(HOLE / grid.step)), inside
        )
        tried = inside.ravel() & (trust > 0.5)
        # The report has every ray that the scene expects, such as those that glass swallows.
        told = trust > 0.5 if self._scene else tried
        self._tally.add(tally.DROPOUT, view.sectors[told], expected.ranges[told], 1 - fill[told])
        sums = [
            np.bincount(view.sectors[tried], own, tally.SECTORS) for own in (None, 1 - fill[tried])
        ]
        self._holes.append((self._time, np.array(sums, float)))
        counts, holes = total = np.zeros((2, tally.SECTORS))
        for time, own in reversed(self._holes):
            if self._time - time > (1.0 if counts.sum() >= TRIALS else 6.0):
                break
            total += own
        if self.looks < 3:
            return
        whole, parts = _at_least(holes.sum(), counts.sum(), 2.0), _at_least(holes, counts, 3.0)
        worst, share = int(parts.argmax()), float(holes.sum() / max(1, counts.sum()))
        self._measures["share"] = share if counts.sum() >= TRIALS else math.nan
        local = self._exceeds("sector", float(parts[worst]), SECTOR_DROPOUT, 0.1)
        if self._exceeds("holes", float(whole), DROPOUT, 0.04) or local:
            start, place = worst * 360 // tally.SECTORS - 180, ""
            if holes[worst] / counts[worst] > 2.5 * share:
                share, place = (
                    holes[worst] / counts[worst],
                    f" from {start} to {start + 360 // tally.SECTORS} degrees",
                )
            text = f"{self.topic} drops {share:.0%} of its rays{place}, against {max(0, self.usual.mean('share')):.0%} when healthy"
            self._find("ray_dropout", text, float(share))

    def _judge_noise(self, view: View, expected: Expectation, returned: Flags) -> None:
        own, step = np.where(returned, expected.smooth, np.nan), view.sweep.grid.step
        bends, ranges = np.abs(np.diff(own, 2)) / math.sqrt(6), view.ranges[1:-1]
        used = (bends < 0.2) & (np.abs(own[2:] - own[:-2]) < 0.3 + 3 * step * ranges)
        # Edges are no noise. The mean size of what is left is 0.8 of its standard deviation.
        used &= bends <= 8 * np.median(bends[used]) + 0.002 if used.any() else False
        sizes, ranges = 1.2533 * bends[used], ranges[used]
        self._tally.add(tally.NOISE, view.sectors[1:-1][used], ranges, sizes)
        bins, now, usual = tally.bins_of(ranges), [], []
        for own_bin in np.flatnonzero(np.bincount(bins) >= tally.LEAST_RAYS):
            self._measures[name := f"noise {tally.EDGES[own_bin]:g}"] = float(
                sizes[bins == own_bin].mean()
            )
            if self.usual.mean(name):
                now.append(self._measures[name])
                usual.append(self.usual.mean(name))
        if now and (
            recent := self._noises.add(
                self._time, (float(np.median(np.divide(now, usual))), median(now))
            )
        ):
            ratio, size = np.median(recent, axis=0).tolist()
            if self._exceeds("noisier", ratio, NOISIER - 1, 0.5) and size * (1 - 1 / ratio) > NOISE:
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


def _at_least(holes: Any, trials: Any, spreads: float) -> Floats:
    """The lower end of Wilson's interval of a share."""
    holes, square = np.clip(holes, 0, trials), spreads**2
    doubt = spreads * np.sqrt(holes * (trials - holes) / np.maximum(trials, 1) + square / 4)
    found: Floats = (holes + square / 2 - doubt) / (trials + square)
    return found
