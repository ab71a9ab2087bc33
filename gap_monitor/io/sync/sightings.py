"""Sightings of agents, on their way into the frames. Times are in ns."""

from collections import defaultdict, deque
from functools import partial

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.io.sync.clock import SAME_CLOCK, ClockOffset, Timeline
from gap_monitor.signals.sightings import Sighting
from gap_monitor.signals.time import SECOND

#: Stamps that lie further behind their arrival are from another clock. Up to this, they are late.
MAX_DELAY = 2 * SECOND
#: The most sightings that wait for a frame. This bounds the memory while the state is silent.
MAX_WAITING = 1000


class SightingQueue:
    """Holds each sighting until the first frame after its arrival.

    Attributes:
        waiting: Oldest first, with their times on the robot's clock.
    """

    def __init__(self, timeline: Timeline, settings: AgentsConfig | None) -> None:
        self._timeline = timeline
        sources = enumerate(settings.sources if settings else ())
        self._goals = {index for index, source in sources if source.is_goal}
        self.waiting: deque[Sighting] = deque(maxlen=MAX_WAITING)
        self._offsets: dict[int, ClockOffset] = defaultdict(
            partial(ClockOffset, MAX_DELAY, SAME_CLOCK)
        )

    def push(self, sighting: Sighting, received: int) -> None:
        """``sighting.time`` is its stamp, or 0. ``received`` is on this computer's wall clock."""
        time = arrived = self._timeline.on_robot_clock(received)
        if sighting.time:
            offset = self._offsets[sighting.source]
            offset.observe(arrived, sighting.time - arrived)
            if abs(sighting.time - offset.value - arrived) <= MAX_DELAY:
                time = sighting.time - offset.value
            else:  # Its clock was set.
                offset.forget()
        self.waiting.append(sighting._replace(time=time, arrived=arrived))

    def take(self, time: int, origin: int) -> tuple[Sighting, ...]:
        """Those that have arrived by a frame's ``time``. ``origin`` is the robot's clock at 0.

        What lies far from that time is from the other side of a jump of the clock, and is dropped.
        A goal is not, since it holds until the next.
        """
        taken, waiting = [], self.waiting
        while waiting and not 0 < waiting[0].arrived - origin - time <= MAX_DELAY:
            sighting = waiting.popleft()
            arrived = sighting.arrived - origin
            if abs(arrived - time) <= MAX_DELAY:
                taken.append(sighting._replace(time=sighting.time - origin, arrived=arrived))
            elif sighting.source in self._goals:
                taken.append(sighting._replace(time=time, arrived=time))
        return tuple(taken)
