"""``fit`` on agents that move by the twin's model, with planted parameters."""

import pytest
import yaml

from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.fit.fit import FitOptions, fit
from rigs import yard

pytestmark = pytest.mark.slow


def fitted(folder, run, *overrides):
    setup = yard.setup_in(folder, *overrides)
    result = fit(setup, {"cart": [yard.log_of(setup, run).frames()]}, folder / "fit", FitOptions())
    return result, Setup.load(folder / "fit/config.yaml")


def test_people_are_fitted_so_that_another_run_is_predicted_and_has_no_standing_gap(tmp_path):
    truth = {"speed": 1.9, "repulsion": 1, "vehicle_repulsion": 3, "vehicle_range": 1.5}
    make, model = yard.crossing(1.9), yard.model_with(people=truth)
    first, second = (yard.record(tmp_path / f"run{n}", 150, make, model, seed=n) for n in (0, 1))
    result, setup = fitted(tmp_path, first, "modes={work: {checks: [agents]}}")
    people = setup.config.agents.people
    assert people.speed == pytest.approx(1.9, rel=0.07)
    assert 1 < people.vehicle_repulsion < 6
    assert 0.9 < people.vehicle_range < 2.5
    before, after = (yard.replayed(each, second) for each in (yard.setup_in(tmp_path), setup))
    assert after["agents"]["error"] < 0.8 * before["agents"]["error"]
    assert (bool(before["alerts"]), after["alerts"]) == (True, [])
    ranges = yaml.safe_load((result.folder / "ranges.yaml").read_text())["agents"]
    assert "people/speed" in ranges
    assert not any(name.startswith("vehicles") for name in ranges)


def test_the_gap_that_drivers_keep_is_recovered(tmp_path):
    model = yard.model_with(vehicles={"time_gap": 3.0, "min_gap": 4.0})
    run = yard.record(tmp_path / "run", 300, yard.following(), model, every=12.5, stay=22)
    vehicles = fitted(tmp_path, run)[1].config.agents.vehicles
    assert vehicles.min_gap + yard.CART_SPEED * vehicles.time_gap == pytest.approx(8.5, rel=0.25)
    assert vehicles.speed < 6
