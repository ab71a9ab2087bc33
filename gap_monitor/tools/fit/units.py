"""Several units of one robot: their mean, and how far they lie apart."""

from collections.abc import Sequence

import numpy as np

from gap_monitor.tools.fit.parameters import Parameter
from gap_monitor.twin.calibration import Estimate


def pooled(parameter: Parameter, units: Sequence[Estimate]) -> tuple[Estimate, float]:
    """The mean of the units that pin it down, and their standard deviation in steps.

    The interval is that of the mean of the units that were measured, not of all that exist.
    """
    known = [own for own in units if own.identifiable] or units
    if len(known) == 1:
        return known[0], 0.0
    low, centre, high = np.array(
        [[parameter.steps(v) for v in (own.low, own.value, own.high)] for own in known]
    ).T
    moved = any(own.value != own.before for own in known)
    value, least, most = (parameter.value(float(own.mean())) for own in (centre * moved, low, high))
    spread = float(centre.std(ddof=1)) if known[0].identifiable else 0.0
    return known[0]._replace(value=value, low=least, high=most), spread
