import numpy as np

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
