"""``fit`` against planted truth, and what it writes."""

import json
import shutil
from dataclasses import replace

import mujoco
import numpy as np
import pytest
import yaml

from gap_monitor import InputError, replay
from gap_monitor.recording.opening import open_logs
from gap_monitor.tools.fit.fit import FitOptions, fit
from rigs.field import pooled_rms
from rigs.fitting import SPLITS, fit_recordings, run_fit
from rigs.leg import ROOT, Rig, causes, record

FIT = ("fit", "leg.yaml", "log.csv", "-o", "fit", "--json", "--jobs", 1)
TRUTH = {
    "command_delay": 0.02,
    "knee/kp": 6.0,
    "hip/kp": 20.0,
    "hip/friction": 0.3,
    "lower/mass": 0.7,
    "knee/friction": 0.0,
}
TRAINING = {"command_delay": [0, 0.025], "gains": [0.8, 1.2]}


def planted(model, data, time):
    model.actuator_gainprm[1, 0], model.actuator_biasprm[1, 1] = 6, -6
    model.dof_frictionloss[0] = 0.3


def unit(seconds=10, seed=0):
    return record(seconds, seed=seed, mass=1.4, delay=2, alter=planted)


def by_name(result):
    return {parameter["name"]: parameter for parameter in result["parameters"]}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("fitted")).configure(training=TRAINING)
    words = [rig.config, rig.log(unit()), "-o", rig.folder / "fit"]
    return rig, run_fit(*words)


@pytest.mark.slow
@pytest.mark.xdist_group("fitted")
class TestOnAPlantedUnit:
    def test_the_intervals_hold_the_truth(self, fitted):
        parameters = by_name(fitted[1])
        for name, true in TRUTH.items():
            assert parameters[name]["low"] <= true <= parameters[name]["high"], parameters[name]
            assert parameters[name]["identifiable"]
            assert parameters[name]["value"] == pytest.approx(true, rel=0.15, abs=0.003)

    def test_what_no_motion_shows_is_not_identifiable_and_stays(self, fitted):
        offset = by_name(fitted[1])["lower/com_y"]
        assert (offset["identifiable"], offset["value"]) == (False, offset["before"])

    def test_the_new_config_closes_the_gap_on_another_run(self, fitted):
        rig, _ = fitted
        log = rig.log(unit(4, seed=1), "other.csv")
        before = replay(rig.config, log)
        after = replay(rig.folder / "fit/config.yaml", log)
        assert pooled_rms(after, "velocity") < 0.1 * pooled_rms(before, "velocity")
        assert "command_delay" in causes(before)
        assert causes(after) == []
        gaps = [
            sum(abs(episode["metrics"]["energy"]["gap"]) for episode in result["episodes"])
            for result in (before, after)
        ]
        assert gaps[1] < 0.3 * gaps[0]
        assert after["episodes"][0]["calibration"]["fit"]["values"]["knee/kp"] == pytest.approx(
            6, rel=0.1
        )

    def test_plain_mujoco_loads_the_model_and_the_diff_shows_the_change(self, fitted):
        folder = fitted[0].folder / "fit"
        model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
        assert model.body("lower").mass[0] == pytest.approx(
            by_name(fitted[1])["lower/mass"]["value"], rel=1e-4
        )
        assert any(
            line[0] == "+" and "frictionloss" in line
            for line in (folder / "model.diff").read_text().splitlines()
        )
        assert "knee/velocity, rad/s" in (folder / "report.html").read_text("utf-8")

    def test_the_ranges_widen_around_the_fit(self, fitted):
        saved = yaml.safe_load((fitted[0].folder / "fit/ranges.yaml").read_text("utf-8"))
        for entry in saved["parameters"].values():
            ends = [entry[stage["stage"]] for stage in saved["curriculum"]]
            order = [*(low for low, _ in ends[::-1]), entry["centre"], *(high for _, high in ends)]
            assert order == sorted(order)
            assert order[0] < order[-1]

    def test_the_monitor_warns_outside_the_ranges_of_training(self, fitted):
        rig, _ = fitted
        later = rig.log(record(4, mass=1.4, delay=4, alter=planted), "later.csv")
        (alert,) = replay(rig.folder / "fit/config.yaml", later)["alerts"]
        assert (alert["cause"], alert["level"]) == ("command_delay", "warn")
        assert "outside training's 0 to 0.025" in alert["message"]

    def test_training_stays_the_users_and_the_fit_says_what_is_outside_it(self, fitted):
        rig, result = fitted
        assert yaml.safe_load((rig.folder / "fit/config.yaml").read_text())["training"] == TRAINING
        assert "Outside the ranges that the policy was trained on: knee/kp." in result["notes"]

    @pytest.mark.parametrize(("kp", "level"), [(5, "warn"), (9, "info")])
    def test_training_is_judged_against_the_model_as_trained(self, fitted, kp, level):
        """Training had a kp of 8 to 12. Of the fitted 6, 5 is 0.83 times, and 9 is 1.5 times."""

        def changed(model, data, time):
            planted(model, data, time)
            model.actuator_gainprm[1, 0], model.actuator_biasprm[1, 1] = kp, -kp

        rig, _ = fitted
        log = rig.log(record(4, mass=1.4, delay=2, alter=changed), "changed.csv")
        (alert,) = replay(rig.folder / "fit/config.yaml", log)["alerts"]
        assert (alert["cause"], alert["where"], alert["level"]) == ("gains", "knee", level)


@pytest.mark.slow
def test_friction_beyond_training_is_a_standing_gap(rig):
    def stiff(model, data, time):
        model.dof_frictionloss[1] = 1.2

    rows = record(4, alter=stiff)
    assert "joint_friction" not in causes(rig.replay(rows))
    (alert,) = rig.configure(training={"knee/joint_friction": [0, 0.2]}).replay(rows)["alerts"]
    assert (alert["kind"], alert["cause"], alert["where"]) == ("standing", "joint_friction", "knee")


def test_pushes_in_the_log_do_not_bend_the_fit(rig, tool):
    rig.log(record(6, mass=1.4, push=(1.0, 1.5, 4.0)))
    _, result = tool(*FIT, "--only", "mass", "knee/kp")
    assert by_name(result)["lower/mass"]["value"] == pytest.approx(0.7, rel=0.05)


def test_a_joint_that_never_moves_has_no_identifiable_damping(rig, tool):
    def hold(model, data, time):
        model.dof_armature[1] = 1e6

    rig.log(record(4, alter=hold))
    _, result = tool(*FIT, "--only", "damping")
    assert [parameter["identifiable"] for parameter in result["parameters"]] == [True, False]


def test_units_get_their_own_values_and_widen_the_ranges(rig, tool):
    masses = {"a": 1.0, "../B <b>": 1.6}
    logs = [
        ("--unit", name, rig.log(record(4, mass=mass), f"{mass}.csv"))
        for name, mass in masses.items()
    ]
    _, result = tool("fit", "leg.yaml", *logs[0], *logs[1], *FIT[3:], "--only", "lower/mass")
    (mass,) = result["parameters"]
    assert mass["units"] == pytest.approx({"a": 0.5, "../B <b>": 0.8}, rel=0.03)
    assert mass["spread"] == pytest.approx(0.3 / 2**0.5, rel=0.1)
    ranges = yaml.safe_load((rig.folder / "fit/ranges.yaml").read_text())
    low, high = ranges["parameters"]["lower/mass"]["medium"]
    assert low < 0.5 < 0.8 < high
    assert len(list(rig.folder.glob("fit/units/*/config.yaml"))) == 2
    assert "<b>" not in (rig.folder / "fit/report.html").read_text("utf-8")


@pytest.mark.slow
def test_it_says_when_it_made_things_worse(rig, tool):
    rig.log(record(4, mass=1.8))
    options = "--only", "lower/mass", "--validate", rig.log(record(2), "light.csv")
    _, result = tool(*FIT, *options)
    assert result["error_ratio"] > 2
    assert result["notes"][0].startswith("The fit made things worse")
    _, text = tool(*(word for word in FIT if word != "--json"), *options)
    _title, _head, first_row, *_ = text[text.index("Rms error") :].splitlines()
    assert first_row.split()[0] == "hip/position"
    assert "monitor with" not in text


def test_the_delays_interval_covers_clocks_that_may_differ(rig):
    setup = rig.setup()
    (log,) = open_logs([str(rig.log(record(3, delay=2)))], setup.config, setup.robot.layout)
    frames = [replace(f, topics=f.topics._replace(clock_skew=0.05)) for f in log.frames()]
    options = FitOptions(with_residual=False, only=["command_delay"])
    (delay,) = fit(setup, {"leg": [frames]}, rig.folder / "fit", options).parameters
    assert (delay.low, delay.value) == pytest.approx((0, 0.02), abs=0.002)


@pytest.mark.slow
def test_the_result_does_not_depend_on_the_cores(rig, tool):
    rig.log(record(4, mass=1.4))
    one, two = (tool(*FIT[:-1], jobs, "--only", "mass")[1] for jobs in (1, 2))
    assert one == two


@pytest.mark.slow
def test_a_learned_residual_corrects_the_tick_but_no_alert(rig, tool):
    def draggy(model, data, time):
        data.qfrc_applied[:] = -1.5 * data.qvel[::-1] * [1, 0.3]

    rig.log(record(10, alter=draggy, delay=2))
    _, result = tool(*FIT, "--only", "lower/com_y")
    assert (
        result["channels"]["knee/velocity"]["after"]
        < 0.7 * result["channels"]["knee/velocity"]["physics"]
    )
    log = rig.log(record(3, seed=1, alter=draggy, delay=2), "other.csv")
    learned = replay("fit/config.yaml", log)
    physics_only = replay("fit/config.yaml", log, overrides={"calibration": "null"})
    assert pooled_rms(learned, "velocity") < 0.7 * pooled_rms(physics_only, "velocity")
    assert learned["alerts"] == physics_only["alerts"]
    knee, uncorrected = (run["channels"]["knee/velocity"] for run in (learned, physics_only))
    assert (knee["physics_rms"], knee["physics_bias"]) == pytest.approx(
        (uncorrected["rms"], uncorrected["bias"])
    )
    assert (
        "is not used" in replay("fit/config.yaml", log, overrides={"twin.horizon": 0.1})["notes"][0]
    )


def test_no_residual_is_kept_for_noise(rig, tool):
    rig.log(record(8))
    rig.configure(twin={"horizon": 0.04, "ignore": "*/effort"})
    tool(*FIT, "--only", "lower/com_y")
    assert json.loads((rig.folder / "fit/calibration.json").read_text())["residual"] is None


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        (("-o", "fit", "log.csv"), "a fit needs 2.4 s"),
        (("-o", "fit"), "give the logs"),
        (("long.csv", "-o", "mine"), "is not from a fit"),
        (("long.csv", "-o", "log.csv"), "cannot write log.csv"),
        (("long.csv", "-o", "fit", "--only", "knee/pk"), "Did you mean 'knee/k"),
        (("-o", "fit", "--unit", "a"), "the unit's logs"),
    ],
)
def test_bad_input(rig, tool, words, answer):
    rig.log(record(1))
    rig.log(record(4), "long.csv")
    (rig.folder / "mine").mkdir()
    (rig.folder / "mine/config.yaml").write_text("mine")
    code, text = tool("fit", "leg.yaml", *words)
    assert (code, answer in text) == (2, True), text
    assert (rig.folder / "mine/config.yaml").read_text() == "mine"


@pytest.mark.slow
def test_a_stored_calibration_opens_and_is_never_overwritten_by_its_own_refit(rig, tool):
    shutil.copytree(ROOT / "test/fixtures/v1/fit", rig.folder / "fit")
    log, path = rig.log(unit(3)), rig.folder / "fit/calibration.json"
    result = replay("fit/config.yaml", log)
    assert result["episodes"][0]["calibration"]["fit"]["values"]
    assert [note for note in result["notes"] if "under training" not in note] == []
    assert "is an input" in tool("fit", "fit/config.yaml", log, "-o", "fit")[1]
    saved = json.loads(path.read_text())
    for change, answer in (
        ({"version": 3}, "newer"),
        ({"channels": dict.fromkeys(map(str, range(20_000)), 0)}, "not a calibration"),
        ({"parameters": [{"name": "x"}]}, "not a calibration"),
        ({"residual": saved["residual"] | {"weights": [np.nan]}}, "not a calibration"),
    ):
        path.write_text(json.dumps(saved | change))
        with pytest.raises(InputError, match=answer):
            replay("fit/config.yaml", log)


def test_the_neatos_delay(data, tmp_path):
    delay = fit_recordings("neato_rosbag2", ["drive_square"], tmp_path)["parameters"][0]
    assert delay["value"] == pytest.approx(0.4, abs=0.1)


def test_the_crazyflie_beats_nothing_changes_on_another_flight(data, tmp_path):
    flights, (other, _), vectors = SPLITS["crazyflie_nanobench"]
    fit_recordings(
        "crazyflie_nanobench",
        flights[:1],
        tmp_path,
        "--validate",
        data / "crazyflie_nanobench" / other,
    )
    result = json.loads((tmp_path / "calibration.json").read_text())
    for vector in vectors:
        assert pooled_rms(result, vector, "after") < pooled_rms(result, vector, "hold_rms")
