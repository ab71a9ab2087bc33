"""Telling a wrong pose from a wrong sensor, by fitting both at once."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gap_monitor.checks.perception.geometry import axes_of_turn, dots, turn_of
from gap_monitor.checks.perception.scenes import Hits, Scene
from gap_monitor.twin.shapes import ORIGIN, Pose
from gap_monitor.utils.jit import Floats

#: m and rad. Beliefs before any ray: of the position, of the rotation, and of the bias.
DOUBTS = np.array([0.5, 0.5, 0.05, 0.03, 0.03, 0.2, 0.2])
#: m. The distances at which a ray counts half, from the first round of a fit to its last.
SCALES = (0.4, 0.2, 0.1, 0.05, 0.03)
#: A surface's rays err together, so that all of them count as this many, each this far off.
INDEPENDENT, ERROR = 40, 0.015
#: m from a surface within which a return is of that surface.
CLOSE = 0.12
FITTED_RAYS = 240


class Step(NamedTuple):
    move: Pose  # About the sensor, along the world's axes.
    bias: float
    bias_doubt: float


def best_step(
    points: Floats, directions: Floats, normals: Floats, errors: Floats, so_far: Floats
) -> Step:
    """What brings points, which lie ``errors`` along the normals of their surfaces, onto them.

    Points are relative to the sensor. ``so_far`` has earlier steps, which the beliefs resist too.
    """
    effects = np.column_stack([normals, np.cross(points, normals), -dots(normals, directions)])
    step, belief, share = np.zeros(7), np.diag(DOUBTS**-2.0), INDEPENDENT / max(len(errors), 100)
    for scale in SCALES:
        weights = share / ERROR**2 / (1 + ((errors + effects @ step) / scale) ** 2) ** 2
        knowledge = belief + (effects.T * weights) @ effects
        step = -np.linalg.solve(knowledge, (weights * errors) @ effects + belief @ so_far)
    doubt = math.sqrt(np.linalg.inv(knowledge)[6, 6])
    return Step(Pose(step[:3], axes_of_turn(step[3:6])), float(step[6]), doubt)


def moved(pose: Pose, move: Pose) -> Pose:
    return Pose(pose.position + move.position, move.axes @ pose.axes)


class Match(NamedTuple):
    pose: Pose
    bias: float
    bias_doubt: float
    agreeing: float  # Shares of the returns: on the scene's surfaces,
    beyond: float  # and behind them, where no object could put them.

    @property
    def is_lost(self) -> bool:
        return self.beyond > max(0.1, 0.4 * self.agreeing) or self.agreeing < 0.1

    @property
    def merit(self) -> float:
        return self.agreeing - self.beyond


class Aligner:
    """Follows the error of the robot's localization from one sweep to the next."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._correction, self._bias = ORIGIN, 0.0
        self._search_due = 0.0

    def match(self, time: float, said: Pose, directions: Floats, ranges: Floats) -> Match:
        """``said`` is the sensor's pose by localization. The rays are those that returned."""
        stride = len(ranges) // FITTED_RAYS + 1
        rays = directions[::stride], ranges[::stride]
        best = self._refine(said, self._correction.of(said), self._bias, *rays)
        if best.is_lost and time >= self._search_due and len(ranges) > 20:
            self._search_due = time + 1.0
            for x, y, yaw in itertools.product((0, -0.7, 0.7), (0, -0.7, 0.7), (0, -0.2, 0.2)):
                start = moved(
                    said, Pose(np.array([x, y, 0.0]), axes_of_turn(np.array([0, 0, yaw])))
                )
                found = self._refine(said, start, 0.0, rays[0][::2], rays[1][::2])
                best = max(best, found, key=lambda own: own.merit)
                if best.merit > 0.7:
                    break
        self._correction = ORIGIN if best.is_lost else best.pose.of(said.inverse())
        self._bias = 0.0 if best.is_lost else best.bias
        return best

    def _refine(
        self, said: Pose, pose: Pose, bias: float, directions: Floats, ranges: Floats
    ) -> Match:
        for _ in range(5):
            rays = directions @ pose.axes.T
            hits = self._scene.cast(pose.position, rays, 1e3)
            past = behind(hits, rays, ranges - bias)
            met = np.isfinite(past)
            normals = hits.normals[met] * np.sign(dots(hits.normals[met], rays[met]))[:, None]
            so_far = np.concatenate([*offset(said, pose), [bias]])
            step = best_step(rays[met] * ranges[met, None], rays[met], normals, past[met], so_far)
            pose, bias = moved(pose, step.move), bias + step.bias
            if np.abs([*step.move.position, *5 * turn_of(step.move), step.bias]).max() < 0.03:
                break
        known, close = max(1, int(np.sum(~np.isnan(hits.ranges)))), CLOSE + self._scene.grain
        shares = np.sum(np.abs(past[met]) < close) / known, np.sum(past[met] >= close) / known
        return Match(pose, bias, step.bias_doubt, *map(float, shares))


def behind(hits: Hits, rays: Floats, ranges: Floats) -> Floats:
    """How far behind its surface each return lies, along the normal; NaN if either is lacking."""
    both = np.isfinite(hits.ranges) & np.isfinite(ranges)
    excess = np.subtract(ranges, hits.ranges, out=np.full(len(ranges), np.nan), where=both)
    found: Floats = excess * np.abs(dots(hits.normals, rays))
    return found


def offset(said: Pose, pose: Pose) -> tuple[Floats, Floats]:
    """The shift and the rotation vector from one pose to the other, along the world's axes."""
    return pose.position - said.position, turn_of(Pose(pose.position, pose.axes @ said.axes.T))
