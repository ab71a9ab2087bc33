import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor.utils.history import History


@given(st.lists(st.integers(0, 12), max_size=20))
def test_history_keeps_the_newest_rows_in_order(batches):
    history, total = History(5, 1), 0
    for size in batches:
        times = np.arange(total, total + size)
        history.extend(times, times[:, None] * 2.0)
        total += size
        assert history.times[-5:].tolist() == list(range(max(0, total - 5), total))
        assert (history.rows[:, 0] == 2 * history.times).all()
