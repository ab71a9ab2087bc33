"""The link between the node's tick and the worker's sensor watcher. Neither end ever blocks.

It is a non-blocking socket pair that keeps message boundaries, so a full buffer drops a whole
message, where a ``multiprocessing`` connection would block the tick or send half of one. Only the
node and its worker hold its ends.
"""

import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from gap_monitor.checks.perception.watch import SensorBaselines, WatchOrders
from gap_monitor.checks.results import SensorReport
from gap_monitor.signals.frame import Frame, Series
from gap_monitor.signals.time import MILLISECOND

#: The least time between batches, in ns. At 50 Hz that is every other tick, even with jitter.
BATCH_PERIOD = 35 * MILLISECOND
MAX_MESSAGE_BYTES = 1 << 20


class StateBatch(NamedTuple):
    """The robot's state since the last batch. Times are in ns, and are the newest frame's."""

    time: int
    stamp: int
    clock_offset: int  # The robot's clock minus this computer's.
    active: bool  # Whether the sensors are to be judged.
    jumped: bool
    orders: WatchOrders
    states: list[Series]
    goal: Series | None = None  # The newest.


class SensorStart(NamedTuple):
    """What a new worker's sensor watcher starts from."""

    descriptor: int  # Of the worker's end of the link.
    baselines: SensorBaselines


class Endpoint:
    """One end of the socket pair, which sends and receives pickled values without blocking."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._socket, self._buffer = end, bytearray(MAX_MESSAGE_BYTES)

    def send(self, value: object) -> bool:
        """Send a value. Returns False if it was dropped because the other end is behind."""
        try:
            self._socket.send(pickle.dumps(value))
        except OSError:
            return False
        return True

    def receive_all(self) -> list[Any]:
        values = []
        with suppress(OSError):  # Nothing more is waiting.
            while size := self._socket.recv_into(self._buffer):
                values.append(pickle.loads(memoryview(self._buffer)[:size]))
        return values


class SensorLink:
    """The node's end of the link, a ``SensorWatch``: it sends robot state and receives reports."""

    def __init__(self, baselines: SensorBaselines) -> None:
        #: What each new worker starts from. The node keeps it current.
        self.baselines = baselines
        #: Gives the robot's clock minus this computer's, in ns.
        self.clock_offset: Callable[[], int] = lambda: 0
        self._ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._endpoint = Endpoint(self._ends[0])
        self._orders = WatchOrders()
        self._states: list[Series] = []
        self._goal: Series | None = None
        self._reports: list[SensorReport] = []
        self._sent_at = -BATCH_PERIOD
        self._jumped = False  # Kept until a batch has got through.

    def start(self) -> SensorStart:
        return SensorStart(self._ends[1].fileno(), self.baselines)

    def instruct(self, orders: WatchOrders) -> None:
        self._orders = orders

    def step(self, frame: Frame, *, active: bool) -> None:
        self._states.append(frame.state)
        self._jumped |= frame.jumped
        if len(frame.goal.times):
            self._goal = frame.goal
        if frame.time - self._sent_at < BATCH_PERIOD:
            return
        batch = StateBatch(
            time=frame.time,
            stamp=frame.stamp,
            clock_offset=self.clock_offset(),
            active=active,
            jumped=self._jumped,
            orders=self._orders,
            states=self._states,
            goal=self._goal,
        )
        self._sent_at, self._states = frame.time, []
        if self._endpoint.send(batch):
            self._jumped = False
        self._reports += self._endpoint.receive_all()

    def collect(self) -> tuple[SensorReport, ...]:
        reports, self._reports = tuple(self._reports), []
        return reports

    def close(self) -> None:
        for end in self._ends:
            end.close()
