"""The functions that hand a fit's ranges to a trainer."""

import importlib.util
import sys
from itertools import product
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import yaml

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


@pytest.fixture
def of_every_joint(randomize, tmp_path):
    """Gives each quantity of each joint a range of its own."""
    content = yaml.safe_load((tmp_path / "ranges.yaml").read_text())
    quantities = ("kp", "kd", "friction", "damping", "zero_offset", "sensor_offset")
    for low, (joint, quantity) in enumerate(product(("hip", "knee"), quantities)):
        content["parameters"][f"{joint}/{quantity}"] = {
            "narrow": [low, low + 0.5],
            "wide": [low, low + 1],
        }
    (tmp_path / "ranges.yaml").write_text(yaml.safe_dump(content))


@pytest.fixture
def trainer(monkeypatch):
    """A mock of every module of Isaac Lab and of mjlab."""
    fake = MagicMock(
        EventTermCfg=SimpleNamespace,
        SceneEntityCfg=lambda asset, **names: names,
        requires_model_fields=lambda *fields: lambda function: function,
    )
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
    return fake


@pytest.mark.parametrize(
    ("name", "function", "argument"),
    [
        ("isaac_lab", "randomize_rigid_body_mass", "mass_distribution_params"),
        ("mjlab", "body_mass", "ranges"),
    ],
)
def test_a_trainer_gets_a_term_for_each_range(randomize, trainer, name, function, argument):
    terms = getattr(randomize, f"{name}_events")("narrow").values()
    mass_function = getattr(trainer.mdp if name == "isaac_lab" else trainer.dr, function)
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


@pytest.mark.usefixtures("of_every_joint")
def test_mjlab_gets_the_zero_as_its_bias_and_each_joint_its_own_gains(randomize, trainer):
    terms = randomize.mjlab_events("narrow").values()
    by_name = randomize.ranges("narrow")
    biases = [term.params["bias_range"] for term in terms if term.func is trainer.dr.encoder_bias]
    assert biases == [by_name["hip/zero_offset"], by_name["knee/zero_offset"]]

    (gains,) = (term for term in terms if "stage" in term.params)
    group = SimpleNamespace(target_names=["knee", "hip"])
    env = SimpleNamespace(scene={"robot": SimpleNamespace(actuators=[group])})
    gains.func(env, None, SimpleNamespace(name="robot"), "narrow")
    (_, _, kp, kd, _), options = trainer.dr.pd_gains.call_args
    assert options == {"operation": "abs"}
    assert list(zip(*kp, strict=True)) == [by_name["knee/kp"], by_name["hip/kp"]]
    assert list(zip(*kd, strict=True)) == [by_name["knee/kd"], by_name["hip/kd"]]


@pytest.mark.extras
@pytest.mark.parametrize("suffix", ["", "_index"], ids=["Isaac Lab 2", "Isaac Lab 3"])
@pytest.mark.usefixtures("of_every_joint")
def test_isaac_lab_gets_dry_and_viscous_friction_apart(randomize, trainer, suffix):
    torch = pytest.importorskip("torch")
    terms = randomize.isaac_lab_events().values()
    assert not any("friction_distribution_params" in term.params for term in terms)
    knee = next(
        t for t in terms if t.params["asset_cfg"] == {"joint_names": ["knee"]} and "dry" in t.params
    )

    write = MagicMock()
    asset = SimpleNamespace(
        device="cpu", **{f"write_joint_friction_coefficient_to_sim{suffix}": write}
    )
    selected = SimpleNamespace(name="robot", joint_ids=[1])
    knee.func(
        SimpleNamespace(scene={"robot": asset}),
        torch.arange(500),
        **knee.params | {"asset_cfg": selected},
    )
    written = write.call_args.kwargs
    for key, quantity in (
        ("joint_friction_coeff", "friction"),
        ("joint_viscous_friction_coeff", "damping"),
    ):
        low, high = randomize.ranges()[f"knee/{quantity}"]
        ends = written[key].min().item(), written[key].max().item()
        assert ends == pytest.approx((low, high), abs=0.02 * (high - low))
