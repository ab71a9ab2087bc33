"""Keeping the total length of a fit's segments bounded."""

import numpy as np

from gap_monitor.tools.fit.segments import DecimatedSegments, LogSegment


def test_long_and_short_logs_are_decimated_alike():
    all_logs = DecimatedSegments()
    for log, count in enumerate((16, 400, 16, 80)):
        one_log = DecimatedSegments()
        for _ in range(count):
            one_log.add(LogSegment(log, np.arange(100), None, None))
        all_logs.extend(one_log)
    assert np.bincount([segment.log for segment in all_logs.segments]).tolist() == [1, 25, 1, 5]
