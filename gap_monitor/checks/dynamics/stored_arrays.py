"""NumPy arrays as fields of pydantic models, so that they can be stored as JSON."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, PlainSerializer, PlainValidator

from gap_monitor.utils.jit import Floats

#: Limits on stored numbers, within which the detector's arithmetic stays finite.
LARGEST = 1e30
SMALLEST = 1e-30


def _finite(value: Any) -> Floats:
    try:
        array = np.array(value, float, order="C")
    except (TypeError, OverflowError) as error:
        raise ValueError(error) from None
    if not (np.abs(array) < LARGEST).all():
        raise ValueError("not finite")
    return array


def _at_least(lowest: float) -> AfterValidator:
    def check(array: Floats) -> Floats:
        if (array < lowest).any():
            raise ValueError(f"below {lowest}")
        return array

    return AfterValidator(check)


Array = Annotated[Floats, PlainValidator(_finite), PlainSerializer(np.ndarray.tolist)]
NonNegativeArray = Annotated[Array, _at_least(0.0)]
PositiveArray = Annotated[Array, _at_least(SMALLEST)]
