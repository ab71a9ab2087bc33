import numpy as np
import pytest

from gap_monitor.tools.report.build import build_report
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.trials import Trial


def units_of(trials):
    return build_report(Evidence(trials)).metrics["m"].units


def test_the_odd_unit_and_the_drifting_one_are_found():
    rng = np.random.default_rng(0)
    trials = []
    for robot in range(6):
        offset = 0.6 if robot == 2 else 0.0
        slope = 0.02 if robot == 4 else 0.0
        for day in range(30):
            gap = day % 3 + offset + slope * (day - 15) + rng.normal(0, 0.1)
            time = 1e9 + day * 86400
            trials.append(Trial(f"case{day % 3}", "m", 0.0, gap, robot_id=f"r{robot}", time=time))
    units = units_of(trials)
    assert [name for name, unit in units.items() if unit.differs] == ["r2"]
    assert [name for name, unit in units.items() if unit.drift.drifts] == ["r4"]
    assert units["r4"].drift.low < 0.02 < units["r4"].drift.high


def test_cases_in_order_of_difficulty_are_no_drift():
    trials = [Trial(f"c{i}", "m", 0.0, i, robot_id="r", time=1e9 + i) for i in range(20)]
    assert units_of(trials)["r"].drift is None


@pytest.mark.parametrize("days", [30, 3000])
@pytest.mark.parametrize(
    "strays", [[12.0], [9.0, 20.0] * 6, [4e9], [1.7e9 - 200 * 86400], [5.0, 4e9]]
)
def test_stray_stamps_hide_no_drift(strays, days):
    rng = np.random.default_rng(0)
    elapsed = np.linspace(0, 30, days)
    points = [(1.7e9 + day * 86400, 0.02 * day + rng.normal(0, 0.05)) for day in elapsed]
    points += [(time, 0.5) for time in strays]
    trials = [Trial("a", "m", 0.0, gap, robot_id="r", time=time) for time, gap in points]
    drift = units_of(trials)["r"].drift
    assert (drift.drifts, drift.stray_stamps) == (True, len(strays))
    assert drift.per_day == pytest.approx(0.02, rel=0.2)


def test_a_unit_does_not_differ_for_running_another_policy():
    gaps = np.random.default_rng(0).normal(0, 0.01, (6, 20))
    trials = [
        Trial(f"r{r}/episode_{n}", "m", 0.0, gap + (r == 5), "new" if r == 5 else "old", f"r{r}")
        for (r, n), gap in np.ndenumerate(gaps)
    ]
    assert [unit.differs for unit in units_of(trials).values()] == [False] * 6


def test_days_that_differ_are_no_drift_however_many_trials_each_has():
    rng, drifts = np.random.default_rng(0), []
    for _ in range(20):
        gaps = rng.normal(0, 0.1, (6, 1)) + rng.normal(0, 0.2, (6, 20))
        trials = [
            Trial("a", "m", 0.0, gap, robot_id="r", time=1e9 + 30 * 86400 * day + 60 * n)
            for (day, n), gap in np.ndenumerate(gaps)
        ]
        drifts.append(units_of(trials)["r"].drift.drifts)
    assert sum(drifts) <= 1
