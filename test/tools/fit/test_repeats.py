"""The same data counts once, and is never held-out evidence for itself."""

import numpy as np
import pytest

from gap_monitor.tools.fit import folder
from gap_monitor.tools.fit.repeats import SeenRows
from rigs.leg import record

ROWS = record(5, mass=1.4)


@pytest.fixture
def fit(rig, tool, monkeypatch):
    monkeypatch.setattr(folder, "write_fit_page", lambda *_: None)
    rig.log(ROWS)
    rig.log(ROWS, "copy.csv")
    rig.log(ROWS[100:400], "cut.csv")
    options = "-o", "fit", "--json", "--jobs=1", "--no-residual", "--only", "lower/mass"
    return lambda *logs: tool("fit", "leg.yaml", *logs, *options)[1]


@pytest.mark.parametrize("option", [(), ("--validate",)], ids=["data", "validation"])
@pytest.mark.parametrize("again", ["log.csv", "copy.csv", "cut.csv"])
def test_a_log_that_is_given_again_changes_nothing(fit, option, again):
    once, twice = fit("log.csv"), fit("log.csv", *option, again)
    for key in ("parameters", "channels", "held_out"):
        assert twice[key] == once[key]
    assert "once" in " ".join(twice["notes"])
    assert ("held-out blocks instead" in twice["notes"][-1]) == bool(option)


def test_only_the_unfitted_part_of_a_log_validates(fit):
    assert fit("cut.csv", "--validate", "log.csv")["held_out"] == pytest.approx(2, abs=0.15)


def test_two_units_cannot_share_their_only_log(fit):
    assert "b has no log of its own" in fit("--unit", "a", "log.csv", "--unit", "b", "copy.csv")


def test_rest_and_revisited_positions_are_no_repeats():
    rng = np.random.default_rng(0)
    sweeps = np.round(50 * np.sin(np.arange(3000) / 20) + rng.normal(0, 0.3, 3000))
    counts = np.concatenate([np.zeros(200), sweeps, np.zeros(200)])[:, None]
    seen = SeenRows()
    assert not seen.add(counts).any()
    assert seen.add(counts[500:900]).all()
