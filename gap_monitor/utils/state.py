"""What components remember between ticks, and how that is saved and restored.

A replay file starts with a snapshot of these states, so it can start in the middle of a run and
still give the live alerts. The names of a state's fields are part of that file format. After
renaming or removing one, raise ``recording.replay_file.VERSION`` and extend the migration.
"""

import base64
from dataclasses import fields
from functools import cache
from typing import Any, ClassVar, get_args, get_type_hints

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import ConfigDict, TypeAdapter

from gap_monitor.utils.json_types import JsonObject

_KEEP_NAN = ConfigDict(ser_json_inf_nan="constants")


class ComponentState:
    """Base of the dataclass that a component keeps as ``self.state``.

    A field is one of:

    - an array whose shape and type the config fixes;
    - the state of a sub-component, None if the config has no such component, or a mapping of
      names to such states;
    - any other value that pydantic can validate from the field's annotation.

    Arrays and nested states are restored in place, so views and references to them stay valid.
    """

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, Any]]


def dump_state(state: ComponentState) -> JsonObject:
    """The state as JSON values, exact to the bit."""
    saved: JsonObject = {}
    state_type: type = type(state)
    for field in fields(state):
        value = getattr(state, field.name)
        if isinstance(value, np.ndarray):
            saved[field.name] = base64.b64encode(value.tobytes()).decode()
        elif adapter := _adapter(state_type, field.name):
            saved[field.name] = adapter.dump_python((value,), mode="json")[0]
        elif isinstance(value, dict):
            saved[field.name] = {name: dump_state(nested) for name, nested in value.items()}
        else:
            saved[field.name] = None if value is None else dump_state(value)
    return saved


def restore_state(state: ComponentState, saved: JsonObject) -> None:
    """Overwrite a state with what ``dump_state`` gave for a component of the same config.

    A field that is newer than ``saved`` keeps its value. Raises ValueError, KeyError or TypeError
    if ``saved`` does not fit.
    """
    if unknown := saved.keys() - {field.name for field in fields(state)}:
        raise KeyError(min(unknown))
    state_type: type = type(state)
    for field in fields(state):
        if field.name not in saved:
            continue
        value, stored = getattr(state, field.name), saved[field.name]
        if isinstance(value, np.ndarray):
            value[...] = decode_array(stored, value.dtype).reshape(value.shape)
        elif adapter := _adapter(state_type, field.name):
            setattr(state, field.name, adapter.validate_python((stored,))[0])
        elif isinstance(value, dict):
            for name, nested in value.items():
                if name in stored:  # A component that the snapshot lacks starts afresh.
                    restore_state(nested, stored[name])
        elif value is not None:
            restore_state(value, stored)


def decode_array(stored: str, dtype: DTypeLike) -> NDArray[Any]:
    """Decode an array field that ``dump_state`` stored. The result is one-dimensional."""
    return np.frombuffer(base64.b64decode(stored), dtype)


@cache
def _adapter(state_type: type, name: str) -> TypeAdapter[Any] | None:
    """The pydantic adapter for a plain field; None for a field that holds nested states.

    The adapter takes the value in a 1-tuple, because pydantic takes no config for a bare dataclass.
    """
    hint = get_type_hints(state_type, include_extras=True)[name]
    for part in (hint, *get_args(hint)):
        if type(part) is type and issubclass(part, ComponentState):
            return None
    return _adapter_of(hint)


@cache
def _adapter_of(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(tuple[hint], config=_KEEP_NAN)
