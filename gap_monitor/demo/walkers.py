"""People who cross a forklift's way. Their model is not the twin's.

Each picks, among a few headings and speeds, the one that is nearest to where they want to go and
collides latest: a velocity obstacle, sampled. Points and velocities are complex numbers.
"""

from dataclasses import dataclass

import numpy as np

from gap_monitor.demo.faults import ActiveFaults

WHERE = "people"
#: s between two people on average, for which each stays, and after which each would meet the robot.
ARRIVAL_PERIOD, STAY, MEETING_TIME = 2.5, 10.0, 4.5
SPEED, SPEED_SPREAD = 1.25, 0.15  # m/s
#: m by which a person's way misses the robot's middle, as a standard deviation.
AIM_SPREAD = 1.0
#: m that people keep between their middles, and from the robot's.
PERSONAL_SPACE, ROBOT_SPACE = 0.7, 2.1
#: A collision in 1 s costs as much as this many m/s off course. Later ones cost less, until 4 s.
CAUTION, FORESIGHT = 2.0, 4.0
#: One who does not give way still does not walk into it. These are their space and foresight.
BOLD_SPACE, BOLD_FORESIGHT = 1.2, 0.6
REACTION_TIME = 0.4  # s
#: The velocities that they choose from, as factors on the one that they want.
CHOICES = np.append(np.outer([1.0, 0.6], np.exp(1j * np.radians(np.arange(-75, 76, 15)))), 0.0)


@dataclass
class Walker:
    number: int
    position: complex
    velocity: complex
    wanted: complex  # Their velocity if nothing were in the way.
    age: float = 0.0  # s


class Walkers:
    def __init__(self, rng: np.random.Generator, faults: ActiveFaults) -> None:
        self._rng, self._faults = rng, faults
        self.present: list[Walker] = []
        self.count = 0  # Of all that have come.
        self._until_next = 0.0

    def step(self, seconds: float, robot: complex, velocity: complex, heading: complex) -> None:
        self._until_next -= seconds
        if self._until_next <= 0:
            self._until_next = ARRIVAL_PERIOD * self._rng.uniform(0.5, 1.5)
            self._arrive(robot + MEETING_TIME * velocity, heading)
        self.present = [walker for walker in self.present if walker.age < STAY]
        for walker in self.present:
            chosen = self._choice_of(walker, robot, velocity)
            walker.velocity += (chosen - walker.velocity) * seconds / REACTION_TIME
            walker.position += seconds * walker.velocity
            walker.age += seconds

    def _arrive(self, meeting: complex, heading: complex) -> None:
        """Add one who comes from the side or from ahead."""
        rng = self._rng
        direction = heading * np.exp(1j * rng.choice([-1, 1]) * np.radians(rng.uniform(70, 170)))
        speed = rng.normal(SPEED, SPEED_SPREAD) * self._faults.size("hurrying", WHERE, 1)
        wanted = complex(speed * direction)
        start = meeting + AIM_SPREAD * complex(*rng.normal(size=2)) - MEETING_TIME * wanted
        self.count += 1
        self.present.append(Walker(self.count, start, wanted, wanted))

    def _choice_of(self, walker: Walker, robot: complex, robot_velocity: complex) -> complex:
        is_bold = self._faults.size("not_giving_way", WHERE, 0)
        others = [
            (o.position, o.velocity, PERSONAL_SPACE, FORESIGHT)
            for o in self.present
            if o is not walker
        ]
        space, foresight = (BOLD_SPACE, BOLD_FORESIGHT) if is_bold else (ROBOT_SPACE, FORESIGHT)
        positions, velocities, spaces, foresights = np.array(
            [*others, (robot, robot_velocity, space, foresight)]
        ).T
        choices = walker.wanted * CHOICES
        # When each choice first brings each of the others within their space.
        apart, closing = positions - walker.position, choices[:, None] - velocities + 1e-6
        nearest_time = (apart / closing).real
        room = spaces.real**2 - np.abs(apart - nearest_time * closing) ** 2
        times = nearest_time - np.sqrt(np.maximum(room, 0)) / np.abs(closing)
        is_threat = (room > 0) & (nearest_time > 0) & (times < foresights.real)
        dangers = np.where(is_threat, CAUTION / np.maximum(times, 0.2), 0.0).max(axis=1)
        return complex(choices[(np.abs(choices - walker.wanted) + dangers).argmin()])
