"""Dates and numbers in single cells."""

import pytest

from gap_monitor.io.logs.numbers import NumberReader, decimal_mark

SECOND = 10**9
#: 2023-11-14 22:13:20 UTC.
EPOCH = 1_700_000_000 * SECOND


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2023-11-14 22:13:20", EPOCH),
        ("2023-11-14T22:13:20.123456789Z", EPOCH + 123_456_789),
        ("2023-11-14 23:13:20,5 +01:00", EPOCH + SECOND // 2),
        ("1700000000.000000001", EPOCH + 1),
    ],
)
def test_a_time_is_exact_to_the_nanosecond(cell, expected):
    assert NumberReader(".").nanoseconds(cell, SECOND) == expected


@pytest.mark.parametrize("cell", ["01/02/2024 10:00:00", "2024-13-01 10:00:00"])
def test_an_ambiguous_or_impossible_date_is_refused(cell):
    with pytest.raises(ValueError, match=cell):
        NumberReader(".").nanoseconds(cell, SECOND)


@pytest.mark.parametrize(
    ("cells", "mark"),
    [(["1,234"], None), (["1,234", "0,5"], ","), (["1,234,567"], "."), (["1.234,5"], ",")],
)
def test_the_decimal_mark_comes_from_a_cell_that_leaves_no_doubt(cells, mark):
    assert decimal_mark(cells) == mark
