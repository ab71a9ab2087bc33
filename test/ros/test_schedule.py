"""The times at which a player's messages were due."""

import pytest

from gap_monitor.ros import environment

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

import time

from gap_monitor.ros.schedule import ScheduleReader, ScheduleWriter

MS = 10**6


def test_lateness_is_taken_off_but_never_changes_the_order_of_a_topic(graph):
    reader, writer = ScheduleReader(graph.node), ScheduleWriter(graph.node)

    def is_late():
        writer.announce(time.time_ns() - 200 * MS)
        reader.update()
        now = time.time_ns()
        return reader.due_times([now], [now])[0] <= now - 200 * MS

    graph.until(is_late)
    now = time.time_ns()
    # After a clock was set, a whole batch has one time. Only its newer message is announced.
    assert reader.due_times([now, now], [now - 60_000 * MS, now]) == [now, now]
