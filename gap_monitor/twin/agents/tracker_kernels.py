"""Following agents from sighting to sighting, with a Kalman filter of constant velocity for each.

A *track* is a row that starts as an agent's does. A tracker's ids switch and are reused, so
they only keep new tracks apart, and break ties. Times are in s.
"""

import math

import numpy as np

from gap_monitor.twin.agents.grid_kernels import build_grid, find_near
from gap_monitor.twin.agents.scene import (
    AGENT_SIZE,
    COURSE_X,
    KIND,
    NUMBER,
    PERSON,
    UNSEEN,
    VX,
    VY,
    X,
    Y,
)
from gap_monitor.utils.jit import Floats, Ints, inner_kernel, kernel

# The filter's covariance, which is the same along x and y.
_POSITION_VARIANCE, _COVARIANCE, _VELOCITY_VARIANCE = range(AGENT_SIZE, AGENT_SIZE + 3)
_FIRST_TIME, _TIME, _ARRIVAL, _ID = range(AGENT_SIZE + 3, AGENT_SIZE + 7)
TRACK_SIZE = AGENT_SIZE + 7

#: By kind: the spectral density of the acceleration in m²/s³, and the spread of a first velocity.
ACCELERATION_DENSITY = (0.5, 2.0)
FIRST_SPEED = (1.5, 15.0)
#: A sighting belongs to a track within this many of the filter's sigmas, which are at least
#: ``MIN_SIGMA`` m, and never beyond ``MAX_GATE`` m.
GATE_SIGMAS, MIN_SIGMA, MAX_GATE = 4.0, 0.1, 5.0
#: The same id counts as much as this drop in the squared sigmas.
ID_BONUS = 4.0
#: By kind, in m. Two agents cannot be nearer, so within this a new track may change its id.
SAME_PLACE = (0.35, 1.5)
#: A sighting has at most this many tracks to choose from, on average.
MAX_CANDIDATES = 16
#: A track is an agent from this age, when its velocity is known, until it has been unseen so long.
MIN_AGE, MAX_COASTING = 0.45, 1.0
#: The time constant of an agent's course.
COURSE_TIME = 2.0


@inner_kernel
def _density(track: Floats) -> float:
    return ACCELERATION_DENSITY[0] if track[KIND] == PERSON else ACCELERATION_DENSITY[1]


@inner_kernel
def _variance_after(track: Floats, elapsed: float) -> float:
    growth = 2 * track[_COVARIANCE] + elapsed * track[_VELOCITY_VARIANCE]
    return float(track[_POSITION_VARIANCE] + elapsed * growth + _density(track) * elapsed**3 / 3)


@inner_kernel
def _correct(track: Floats, place: Floats, time: float, noise: float) -> None:
    elapsed, density = time - track[_TIME], _density(track)
    span = abs(elapsed)  # Another topic's sighting may be older than the last.
    variance = _variance_after(track, span)
    covariance = track[_COVARIANCE] + span * track[_VELOCITY_VARIANCE] + density * span**2 / 2
    position_gain, velocity_gain = (
        variance / (variance + noise**2),
        covariance / (variance + noise**2),
    )
    memory = min(COURSE_TIME, time - track[_FIRST_TIME] - MIN_AGE)
    for axis in range(2):
        expected = track[X + axis] + elapsed * track[VX + axis]
        track[X + axis] = expected + position_gain * (place[axis] - expected)
        track[VX + axis] += velocity_gain * (place[axis] - expected)
        share = span / memory if memory > span else 1.0
        track[COURSE_X + axis] += share * (track[VX + axis] - track[COURSE_X + axis])
    track[_POSITION_VARIANCE] = (1 - position_gain) * variance
    track[_COVARIANCE] = (1 - position_gain) * covariance
    track[_VELOCITY_VARIANCE] += density * span - velocity_gain * covariance
    track[_TIME] = time


@inner_kernel
def _matches(
    tracks: Floats, places: Floats, ids: Ints, kinds: Ints, time: float, noise: float
) -> Ints:
    """The track of each place, or -1. The likeliest pairs are matched first."""
    expected = tracks[:, :VX] + (time - tracks[:, _TIME : _TIME + 1]) * tracks[:, VX : VY + 1]
    grid = build_grid(expected, tracks[:, NUMBER] > 0, MAX_GATE)
    near, count = np.empty(len(tracks), np.int64), 0
    costs = np.empty(MAX_CANDIDATES * len(places))
    pairs = np.empty((len(costs), 2), np.int64)
    for index in range(len(places)):
        x, y = places[index, X], places[index, Y]
        for row in near[: find_near(grid, MAX_GATE, x, y, near)]:
            track = tracks[row]
            variance = _variance_after(track, abs(time - track[_TIME])) + noise**2 + MIN_SIGMA**2
            squared = (x - expected[row, X]) ** 2 + (y - expected[row, Y]) ** 2
            gate = min(GATE_SIGMAS * math.sqrt(variance), MAX_GATE)
            if track[_ID] != ids[index] and track[_TIME] - track[_FIRST_TIME] < MIN_AGE:
                # Its velocity is unknown, so its gate would take in a neighbour's own message.
                gate = min(gate, SAME_PLACE[0] if track[KIND] == PERSON else SAME_PLACE[1])
            if squared < gate**2 and track[KIND] == kinds[index] and count < len(costs):
                has_same_id = ids[index] != 0 and track[_ID] == ids[index]
                costs[count] = squared / variance + 2 * math.log(variance) - ID_BONUS * has_same_id
                pairs[count, 0], pairs[count, 1] = index, row
                count += 1
    matches, is_taken = np.full(len(places), -1), np.zeros(len(tracks), np.bool_)
    for pair in np.argsort(costs[:count]):
        index, row = pairs[pair, 0], pairs[pair, 1]
        if matches[index] < 0 and not is_taken[row]:
            matches[index], is_taken[row] = row, True
    return matches


@kernel("i8(f8[:, ::1], i8[::1], f8[:, :], i8[:], i8[:], f8, f8, f8)")
def take_sighting(
    tracks: Floats,
    counter: Ints,
    places: Floats,
    ids: Ints,
    kinds: Ints,
    time: float,
    arrival: float,
    noise: float,
) -> int:
    """Update the tracks, and start new ones. Returns how many places found no free row.

    ``counter`` (1,) holds the last number that a track got.
    """
    for track in tracks:
        if arrival - track[_ARRIVAL] > MAX_COASTING:
            track[NUMBER] = 0
    matches, free = _matches(tracks, places, ids, kinds, time, noise), 0
    left_out = 0
    for index, row in enumerate(matches):
        if row >= 0:
            _correct(tracks[row], places[index], time, noise)
            tracks[row, _ARRIVAL], tracks[row, _ID] = arrival, ids[index]
            continue
        while free < len(tracks) and tracks[free, NUMBER]:
            free += 1
        if free == len(tracks):
            left_out += 1
            continue
        counter[0] += 1
        track = tracks[free]
        track[:] = 0.0
        track[X], track[Y] = places[index, X], places[index, Y]
        track[KIND], track[NUMBER], track[_ID] = kinds[index], counter[0], ids[index]
        track[_POSITION_VARIANCE] = noise**2
        track[_VELOCITY_VARIANCE] = (
            FIRST_SPEED[0] if kinds[index] == PERSON else FIRST_SPEED[1]
        ) ** 2
        track[_FIRST_TIME], track[_TIME], track[_ARRIVAL] = time, time, arrival
    return left_out


@kernel("f8[:, ::1](f8[:, ::1], f8)")
def agents_at(tracks: Floats, time: float) -> Floats:
    """(rows, AGENT_SIZE): the agents at a time, up to the last row that has one."""
    agents, rows = np.zeros((len(tracks), AGENT_SIZE)), 0
    for row, track in enumerate(tracks):
        unseen = time - track[_ARRIVAL]
        if (
            track[NUMBER]
            and track[_TIME] - track[_FIRST_TIME] >= MIN_AGE
            and unseen <= MAX_COASTING
        ):
            agents[row], rows = track[:AGENT_SIZE], row + 1
            agents[row, X] += (time - track[_TIME]) * track[VX]
            agents[row, Y] += (time - track[_TIME]) * track[VY]
            agents[row, UNSEEN] = unseen
    return agents[:rows]
