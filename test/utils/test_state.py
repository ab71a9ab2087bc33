"""Saving and restoring a component's state."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pytest

from gap_monitor.alerts.alert import Level
from gap_monitor.utils.history import History
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.state import ComponentState, dump_state, restore_state


@dataclass
class Example(ComponentState):
    array: Floats
    history: History
    absent: History | None = None
    score: float = 0.0
    levels: tuple[Level, ...] = ()


def fresh(width=2):
    return Example(np.zeros(width), History(4, width))


def test_a_state_comes_back_to_the_bit_with_its_types_and_in_place():
    state = Example(np.array([0.1, np.nan]), History(4, 2), score=math.nan, levels=(Level.WARN,))
    state.history.append(7, np.array([1 / 3, -0.0]))
    restored = fresh()
    view, history = restored.array[:1], restored.history
    restore_state(restored, json.loads(json.dumps(dump_state(state))))
    assert (view[0], restored.array.tobytes()) == (0.1, state.array.tobytes())
    assert (history.times.tolist(), history.rows.tobytes()) == ([7], state.history.rows.tobytes())
    assert math.isnan(restored.score)
    assert restored.levels[0] is Level.WARN


@pytest.mark.parametrize("edit", [{"score": "high"}, {"levels": ["fatal"]}, {"array": "AAAA"}])
def test_a_value_of_another_type_or_shape_is_refused(edit):
    with pytest.raises(ValueError, match="validation error|buffer size"):
        restore_state(fresh(), dump_state(fresh()) | edit)


def test_a_field_that_is_newer_than_the_snapshot_starts_afresh():
    saved = dump_state(fresh()) | {"levels": ["warn"]}
    del saved["array"]
    restored = fresh()
    restored.array[:] = 7.0
    restore_state(restored, saved)
    assert (restored.array.tolist(), restored.levels) == ([7.0, 7.0], (Level.WARN,))


def test_a_snapshot_with_other_field_names_is_refused():
    saved = {f"_{name}": value for name, value in dump_state(fresh()).items()}
    with pytest.raises(KeyError):
        restore_state(fresh(), saved)
