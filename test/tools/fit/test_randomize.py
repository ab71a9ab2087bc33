"""The functions that hand a fit's ranges to a trainer."""

import importlib.util
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from rigs.leg import ROOT


@pytest.fixture
def randomize(tmp_path):
    """As a user has it: beside a stored ranges.yaml."""
    for source in (
        ROOT / "gap_monitor/tools/fit/randomize.py",
        ROOT / "test/fixtures/v1/fit/ranges.yaml",
    ):
        (tmp_path / source.name).write_bytes(source.read_bytes())
    spec = importlib.util.spec_from_file_location("randomize", tmp_path / "randomize.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize(
    ("trainer", "function", "argument"),
    [
        ("isaac_lab", "randomize_rigid_body_mass", "mass_distribution_params"),
        ("mjlab", "body_mass", "ranges"),
    ],
)
def test_a_trainer_gets_a_term_for_each_range(randomize, monkeypatch, trainer, function, argument):
    fake = MagicMock(EventTermCfg=SimpleNamespace, SceneEntityCfg=lambda asset, **names: names)
    for name in ("isaaclab", "mjlab"):
        for submodule in (
            "",
            ".envs",
            ".envs.mdp",
            ".managers",
            ".managers.event_manager",
            ".managers.scene_entity_config",
        ):
            monkeypatch.setitem(sys.modules, name + submodule, fake)
    terms = getattr(randomize, f"{trainer}_events")("narrow").values()
    mass_function = getattr(fake.mdp if trainer == "isaac_lab" else fake.dr, function)
    masses = {
        term.params["asset_cfg"]["body_names"][0]: term.params[argument]
        for term in terms
        if term.func is mass_function
    }
    assert masses == {
        body: randomize.ranges("narrow")[f"{body}/mass"] for body in ("upper", "lower")
    }


def test_the_curriculum_and_the_delay_in_steps(randomize):
    assert [randomize.stage_at(progress) for progress in (0, 0.4, 1)] == [
        "narrow",
        "medium",
        "wide",
    ]
    low, high = randomize.delay_steps(0.005, "narrow")
    assert 2 <= low <= 4 <= high <= 7
