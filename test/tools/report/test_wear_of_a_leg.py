"""From a joint that really wears, through the monitor's own estimates, to the report."""

from functools import partial

import pytest

from gap_monitor.tools.report.build import build_report
from gap_monitor.tools.report.evidence import read_evidence
from rigs.leg import record
from rigs.years import DAY, START, date_of

NEW, LIMIT, CROSSING = 0.1, 0.2, 300  # The knee's friction in N m, and the day that it gets there.


def with_knee_friction(friction, model, _data, _time):
    model.dof_frictionloss[:] = NEW, friction


@pytest.mark.slow
@pytest.mark.usefixtures("undiagnosed")
def test_a_knee_that_wears_is_named_two_months_before_its_limit(rig):
    rig.configure(episodes={"duration": 12})
    baseline = rig.baseline(record(20, seed=999, alter=partial(with_knee_friction, NEW)))
    for day in range(0, CROSSING - 59, 12):
        friction = NEW + (LIMIT - NEW) * day / CROSSING
        rows = record(12, seed=day, alter=partial(with_knee_friction, friction))
        rows[:, 0] += START + day * DAY
        rig.replay(rows, baseline=baseline, out=rig.folder / "out")
    (part,) = build_report(read_evidence([rig.folder / "out"])).wear
    assert (part.name, part.limit) == ("knee/friction", pytest.approx(LIMIT, rel=0.1))
    assert date_of(150) < part.earliest <= date_of(CROSSING) <= part.latest < date_of(500)
