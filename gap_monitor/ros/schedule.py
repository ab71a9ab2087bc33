"""Telling the node when each message that ``play`` publishes was due.

A message without a header counts from when it was sent. A busy computer makes the player late, and
the log's commands would then seem late beside its stamped states. So before its messages the player
publishes the time at which they were due, and the node goes by that.
"""

from bisect import bisect_right
from itertools import accumulate
from operator import itemgetter, sub

from builtin_interfaces.msg import Time
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from gap_monitor.io.messages.stamps import first_stamp
from gap_monitor.ros.subscriptions import best_effort, subscribe_polled, take_raw
from gap_monitor.signals.time import SECOND

#: The underscore hides the topic, so that ``ros2 bag record -a`` leaves it out.
TOPIC = "gap_monitor/_schedule"
DEPTH = 5000
#: A due time holds for the messages that are sent within this many ns of its announcement. After
#: that, the player is taken to have been killed.
LIFETIME = SECOND
#: ns. An announcement that is later than this is not a player's, but a recording of one.
MAX_LATENESS = 60 * SECOND


class ScheduleWriter:
    """The player's end. Times are in ns on its wall clock."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(Clock, TOPIC, best_effort(DEPTH))
        self._due = 0

    def announce(self, due: int) -> None:
        """Say when the next message was due; 0 means that none follows."""
        if due != self._due:
            self._due = due
            self._publisher.publish(Clock(clock=Time(sec=due // SECOND, nanosec=due % SECOND)))


class ScheduleReader:
    """The node's end. Times are in ns on the player's wall clock."""

    def __init__(self, node: Node) -> None:
        self._subscription = subscribe_polled(node, Clock, TOPIC, best_effort(DEPTH))
        self._entries: list[tuple[int, int]] = []  # When each was announced, and the due time.

    def update(self) -> None:
        """Take the new announcements. Call it after taking the messages that they are for."""
        del self._entries[:-DEPTH]
        for raw, info in take_raw(self._subscription, DEPTH):
            self._entries.append((info["source_timestamp"], first_stamp(raw)))

    def due_times(self, send_times: list[int], source_stamps: list[int]) -> list[int]:
        """One topic's times of sending, less the player's lateness. They keep their order."""
        if not self._entries:
            return send_times
        return list(accumulate(map(sub, send_times, map(self._lateness, source_stamps)), max))

    def _lateness(self, sent: int) -> int:
        """How late a message with this source stamp was published; 0 if no player says."""
        if index := bisect_right(self._entries, sent, key=itemgetter(0)):
            announced, due = self._entries[index - 1]
            if sent - announced < LIFETIME and 0 <= announced - due < MAX_LATENESS:
                return sent - due
        return 0
