import numpy as np

from gap_monitor.tools.report.traces import MAX_POINTS, Traces


def test_a_long_trace_is_decimated_and_keeps_its_spike():
    traces = Traces()
    for tick in range(10_000):
        traces.add(tick / 100, np.full((5, 1), 9.0 if tick == 4321 else 1.0))
    trace = traces.channel(0)
    assert MAX_POINTS / 2 <= len(trace.times) <= MAX_POINTS
    assert trace.times[trace.observed.argmax()] == 43.21
