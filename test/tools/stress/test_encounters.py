"""The search over behaviour, for the demo's forklift."""

import pytest

from gap_monitor.demo.crowd import CrowdedForklift
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.stress.encounters import APPROACHES
from gap_monitor.tools.stress.run import StressRequest, run_stress
from gap_monitor.tools.stress.what_if import WhatIf
from rigs import crowds

pytestmark = pytest.mark.slow


def worst_encounters(people):
    setup = Setup.load(crowds.CROWD_CONFIG, [f"agents.people={people}"])
    what_if = WhatIf(setup, crowds.frames_of(setup, CrowdedForklift(seed=7), 10), 2.0, 6.0)
    request = StressRequest.parse(setup, changes=[], causes=["behavior"], limits=[], fit=None)
    return run_stress(what_if, request, 1, lambda _: None).encounters


def test_runners_who_never_give_way_are_hit_and_careful_walkers_are_not(undiagnosed):
    runners = worst_encounters("{speed: 3, vehicle_repulsion: 0}")
    assert {encounter.approach for encounter in runners} == set(APPROACHES)
    assert runners[0].failure.startswith("a collision at")
    assert all(2 < encounter.speed < 4.5 for encounter in runners)
    walkers = worst_encounters("{speed: 1, vehicle_repulsion: 20, vehicle_range: 1.5}")
    assert [encounter.failure for encounter in walkers] == [""] * 3
