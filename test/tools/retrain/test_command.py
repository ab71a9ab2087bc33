"""``retrain`` from a worn drone's log to a policy, which then flies that drone."""

import json
import shutil

import numpy as np
import onnx
import pytest

from gap_monitor.cli.main import main
from gap_monitor.tools.retrain import gate, trim
from gap_monitor.tools.retrain.checkpoint import Checkpoint
from rigs.fitting import run_fit
from rigs.leg import ROOT
from rigs.retraining import NEEDS_EXTRA
from rigs.worn import Wear, WornDrone

pytestmark = NEEDS_EXTRA
WEAR = Wear(strength=(0.95, 0.82, 0.9, 0.95), delay=0.008, load=0.15)
STEPS_PER_ROUND = 7200


def fit_of(wear, folder):
    run_fit(WornDrone.CONFIG, WornDrone(wear).record(folder / "log", 20), "-o", folder / "fit")
    return folder / "fit"


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    return fit_of(WEAR, tmp_path_factory.mktemp("worn"))


@pytest.fixture
def retrain(tmp_path, capsys):
    """Runs the command, and returns its status with its JSON, or else with its error."""

    def run(fit, *options, rounds=1, out="out"):
        words = ["retrain", WornDrone.CONFIG, "--fit", fit, "-o", tmp_path / out, "--json"]
        status = main([*map(str, [*words, "--steps", rounds * STEPS_PER_ROUND, *options])])
        printed, error = capsys.readouterr()
        return status, json.loads(printed) if printed else error

    return run


@pytest.fixture
def briefly(monkeypatch):
    """No trim and a small gate, for tests that are not about the policy's quality."""
    monkeypatch.setattr(trim, "MAX_STEPS", 0)
    monkeypatch.setattr(gate, "ORDINARY_TRIALS", 6)
    monkeypatch.setattr(gate, "TRIALS_PER_CAUSE", 1)


def tracking_error(wear, policy=None):
    units = [WornDrone(wear, policy, run).run_for(15) for run in (1, 2)]
    assert not any(unit.has_fallen for unit in units)
    return np.sqrt(np.square(np.concatenate([unit.errors for unit in units])).mean())


def test_the_new_policy_closes_most_of_the_gap_on_the_plant(fit, retrain, tmp_path):
    status, result = retrain(fit, rounds=4)
    assert (status, result["verdict"]) == (0, "offered")
    policy = tmp_path / "out/policy.onnx"
    new, worn, retrained = (
        tracking_error(Wear()),
        tracking_error(WEAR),
        tracking_error(WEAR, policy),
    )
    assert worn > 1.2 * new
    assert worn - retrained > 0.7 * (worn - new)

    before, after = onnx.load(WornDrone.POLICY), onnx.load(policy)
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
    assert after.metadata_props == before.metadata_props
    assert {path.name for path in policy.parent.iterdir()} == {
        "policy.onnx",
        "report.html",
        "retraining.json",
    }
    assert "command_delay" in (policy.parent / "report.html").read_text()
    stored = json.loads((ROOT / "test/fixtures/retraining_1/retraining.json").read_text())
    assert stored.keys() <= result.keys()
    assert stored["gate"].keys() <= result["gate"].keys()


def test_a_sound_unit_has_nothing_to_gain(retrain, tmp_path):
    status, result = retrain(fit_of(Wear(), tmp_path))
    assert (status, result["verdict"]) == (1, "nothing_to_gain")
    assert not list((tmp_path / "out").glob("*.onnx"))


@pytest.mark.usefixtures("briefly")
def test_a_policy_that_is_no_better_is_not_offered(fit, retrain, tmp_path):
    (tmp_path / "reward.py").write_text("def flat(signals):\n    return 0 * signals['time']\n")
    reward = f"--set=retrain.reward={tmp_path / 'reward.py'}:flat"
    status, error = retrain(fit, reward)
    assert status == 2
    assert "pass --allow-code" in error

    status, result = retrain(fit, reward, "--allow-code", "--method=progressive")
    assert (status, result["verdict"]) == (1, "rejected")
    assert "it is no better in ordinary trials" in result["gate"]["objections"]
    assert [path.name for path in (tmp_path / "out").glob("*.onnx")] == ["rejected.onnx"]


@pytest.mark.usefixtures("briefly")
def test_reinforcement_learning_alone_raises_a_users_reward(fit, retrain, tmp_path):
    code = "def spin(signals):\n    return signals['base/angular_velocity_z']\n"
    (tmp_path / "reward.py").write_text(code)
    reward = f"--set=retrain.reward={tmp_path / 'reward.py'}:spin"
    _, result = retrain(fit, reward, "--allow-code", rounds=6)
    assert result["gate"]["gain"]["low"] > 0, result["gate"]["gain"]


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize("method", ["teacher", "residual"])
def test_an_interrupted_training_ends_in_the_same_policy(fit, retrain, monkeypatch, method):
    from gap_monitor.tools.retrain import training

    options = {"rounds": 3}
    _, whole = retrain(fit, "--method", method, out="whole", **options)
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(training, "ROUNDS_PER_CHECKPOINT", 1)
        patch.setattr(Checkpoint, "save", save_and_stop)
        assert retrain(fit, "--method", method, **options)[0] == 130
    status, error = retrain(fit, "--method", method, "--seed=1", **options)
    assert status == 2
    assert "unfinished training with other inputs" in error

    _, resumed = retrain(fit, "--method", method, **options)
    assert resumed["new_policy_hash"] == whole["new_policy_hash"]


def test_bad_input_is_named_before_any_training(fit, retrain, tmp_path):
    copy = shutil.copytree(fit, tmp_path / "copy")
    ranges = copy / "ranges.yaml"
    ranges.write_text(ranges.read_text().replace("rotors/lag:", "rotors/lagg:"))
    for arguments, problem in [
        ([copy], "rotors/lagg"),
        ([fit, "--set=policy=null"], "the config has no policy.path"),
        ([fit, "--set=name=other"], "the fit of another robot"),
    ]:
        status, error = retrain(*arguments)
        assert status == 2
        assert problem in error
    assert not (tmp_path / "out").exists()
