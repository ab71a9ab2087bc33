import json

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gap_monitor import Engine, InputError
from gap_monitor.cli.main import main
from gap_monitor.demo import wire
from gap_monitor.episodes import kernels as metrics
from rigs.bags import leg_messages, write_bag
from rigs.leg import COLUMNS, POLICY, ROOT, column, numbers, record, records_in

pytestmark = pytest.mark.usefixtures("undiagnosed")
REACHED = "distance(*/position, goal) < 0.15"
PANEL = {
    "cases": [
        {"id": "../near", "goal": {"hip/position": 0.2}},
        {"id": "=far", "goal": [{"knee/position": 0.5}, {"at": 0.5, "knee/position": 1}]},
        {"id": "never", "success": "hip/position > 3", "duration": 0.5},
    ]
}


def with_panel(rig, **episodes):
    (rig.folder / "panel.yaml").write_text(yaml.safe_dump(PANEL))
    settings = {"panel": "panel.yaml", "success": REACHED, "duration": 1.5} | episodes
    return rig.configure(policy=POLICY, episodes=settings)


def drive(engine, rows, at=()):
    """Feed every other row, calling ``at[time]`` first. Returns the records."""
    records, signals = [], {"q": "position", "v": "velocity", "tau": "effort"}
    for row in rows[::2]:
        cells = dict(zip(COLUMNS, row.tolist(), strict=True))
        dict(at).get(cells["time"], lambda: None)()
        state = {f"{j}/{s}": cells[f"{k}_{j}"] for k, s in signals.items() for j in ("hip", "knee")}
        sent, goal = (
            {f"{j}/position": cells[f"{k}_{j}"] for j in ("hip", "knee")} for k in ("u", "goal")
        )
        records += engine.step(cells["time"], state, sent, goal)["episodes"]
    return records + engine.finish()


def test_a_topic_starts_and_ends_cases_and_gives_the_verdict(rig):
    with_panel(rig, topic="case")
    messages = list(leg_messages(record(3)))
    said = {0.5: "../near", 0.6: "../near", 1.2: "FAILURE", 1.5: "=far", 2.0: "unlisted"}
    messages += [
        ("/case", wire.STRING, messages[0][2] + round(t * 1e9), wire.string(s))
        for t, s in said.items()
    ]
    out = rig.folder / "out"
    result = rig.replay(
        write_bag(rig.folder / "bag", sorted(messages, key=lambda m: m[2])), out=out
    )
    found = [
        (r["case_id"], round(r["start"], 1), r["ended_by"], bool(r["panel_hash"]))
        for r in result["episodes"]
    ]
    assert found == [
        ("../near", 0.5, "request", True),
        ("=far", 1.5, "request", True),
        ("unlisted", 2.0, "stop", False),
    ]
    first = result["episodes"][0]
    assert (first["metrics"]["success"]["gap"], first["failure_label"]) == (-1, "task_semantics")
    assert not [file for file in rig.folder.rglob("*") if "near" in file.name]
    assert numbers(rig.replay(out)) == numbers(result)


def test_rules_start_and_end_episodes_and_take_the_cases_in_order(rig):
    rows = record(3)
    with_panel(rig, start="distance(*/position, goal) > 0.4", end=REACHED)
    records = rig.replay(rows)["episodes"]
    assert [own["case_id"] for own in records[:3]] == ["../near", "=far", "never"]
    apart = np.hypot(
        *(rows[:, column(f"q_{j}")] - rows[:, column(f"goal_{j}")] for j in ("hip", "knee"))
    )
    for own in records[:2]:
        assert apart[round(100 * own["start"])] > 0.4 > 0.15 > apart[round(100 * own["end"])]
        success, time = (own["metrics"][name] for name in ("success", "time_to_complete"))
        assert (success["sim"], success["real"], success["better"]) == (1, 1, "more")
        assert [time["sim"], time["real"]] == pytest.approx(
            [own["end"] - own["start"]] * 2, abs=0.03
        )
    assert records[2]["metrics"]["success"]["real"] == 0
    assert "time_to_complete" not in records[2]["metrics"]


def test_the_operator_judges_where_there_is_no_rule(rig):
    rig.configure(policy=POLICY, episodes={"continuous": False})
    engine = Engine(rig.config, allow_code=True, out=rig.folder / "out")
    at = {0.4: lambda: engine.start_episode("<b>"), 1.0: lambda: engine.end_episode("Success")}
    (only,) = drive(engine, record(1.5), at)
    assert (only["case_id"], only["metrics"]["success"]["real"]) == ("<b>", 1)
    assert only["metrics"]["success"]["sim"] is None
    assert records_in(rig.folder / "out") == [only]


def test_events_and_saturation_are_counted_on_both_sides(rig):
    rows = record(3)
    rig.configure(policy=POLICY, episodes={"duration": 9, "collision": "hip/position > 0.2"})
    found = rig.replay(rows)["episodes"][0]["metrics"]
    beyond = rows[6::2, column("q_hip")] > 0.2
    count = beyond[0] + (np.diff(1 * beyond) > 0).sum()
    assert found["collisions"]["real"] == found["collisions"]["sim"] == count > 0
    assert found["recovery_time"]["real"] == pytest.approx(0.02 * beyond.sum() / count, abs=0.03)
    assert found["action_jerk"]["sim"] == pytest.approx(found["action_jerk"]["real"], rel=0.05)
    assert not {"success", "falls", "safety_stops", "saturation_share"} & found.keys()
    limited = rig.replay(rows, overrides={"actuators.effort_limit": 2})["episodes"][0]["metrics"]
    share = (np.abs(rows[6::2, [column("tau_hip"), column("tau_knee")]]).max(axis=1) >= 1.96).mean()
    assert limited["saturation_share"]["real"] == pytest.approx(share, abs=0.02)


def test_an_emergency_stop_fails_the_robot_and_says_nothing_of_the_twin(rig):
    rows = record(2)
    rows[100:, column("goal_hip")] = 9
    modes = {"emergency_stop": {"when": "goal.hip/position > 8"}, "policy": None}
    rig.configure(policy=POLICY, modes=modes, episodes={"success": "hip/position > 3"})
    found = rig.replay(rows)["episodes"][0]["metrics"]
    assert [
        found[name][side] for name in ("safety_stops", "success") for side in ("real", "sim")
    ] == [1, None, 0, None]


def test_a_metric_of_ones_own(rig):
    code = "def top(s):\n    return s['hip/position'].max()\ndef bad(s):\n    return s['none']"
    (rig.folder / "own.py").write_text(code)
    plain = rig.replay(record(1))["episodes"][0]
    own = {name: {"callable": f"own.py:{name}", "better": "More"} for name in ("top", "bad")}
    (first,) = rig.configure(episodes={"metrics": own}).replay(record(1))["episodes"]
    assert first["metrics"]["top"]["real"] == pytest.approx(record(1)[6::2, column("q_hip")].max())
    assert abs(first["metrics"]["top"]["gap"]) < 0.01
    assert first["notes"] == ["bad raised KeyError: 'none'"]
    assert first["metric_hash"] != plain["metric_hash"]
    with pytest.raises(InputError, match="--allow-code"):
        Engine(rig.config)


def test_a_panel_is_frozen_by_its_content(rig):
    frozen = with_panel(rig).setup().task.panel_hash
    file = rig.folder / "panel.yaml"
    file.write_text("# Reworded\r\n" + yaml.safe_dump(PANEL, default_flow_style=True), "utf-16")
    assert rig.setup(f"episodes.panel_hash={frozen[:8]}").task.panel_hash == frozen
    file.write_text(yaml.safe_dump(PANEL).replace("0.2", "0.3"))
    with pytest.raises(InputError, match="Restore the panel"):
        rig.setup(f"episodes.panel_hash={frozen[:8]}")


@pytest.mark.parametrize(
    ("episodes", "answer"),
    [
        ({"success": "hop/position > 1"}, "Did you mean 'hip/position'"),
        ({"success": "distance(hip/velocity, goal) < 1"}, "gives no goal for hip/velocity"),
        ({"end": "distance(hip/position) < 1"}, "is no condition"),
        ({"end": "silent(goal)"}, "only for modes"),
    ],
)
def test_a_wrong_rule_is_refused(rig, episodes, answer):
    with pytest.raises(InputError, match=answer):
        rig.configure(episodes=episodes).setup()


def test_success_from_where_an_object_is():
    rule = '["distance(part/position, 0.38 0 0.025) < 0.01"]'
    overrides = {"episodes.success": rule, "episodes.duration": 0.5, "policy": "null"}
    engine, home = Engine(ROOT / "config/arm.yaml", overrides=overrides), (0, -0.7, 1.4, 0.8, 0.04)
    pose = {
        f"{j}/position": q
        for j, q in zip(["waist", "shoulder", "elbow", "wrist", "gripper"], home, strict=True)
    }
    records = []
    for tick in range(60):
        part = {
            "part/position_x": 0.38 if tick < 25 else 0.5,
            "part/position_y": 0,
            "part/position_z": 0.025,
        }
        records += engine.step(tick / 50, pose | part, pose)["episodes"]
    assert [own["metrics"]["success"]["real"] for own in records] == [1, 0]


def test_the_panel_gives_the_sim_side_of_a_report(rig, capsys):
    with_panel(rig, continuous=True)
    rig.replay(record(3), out=rig.folder / "out")
    sim, results = str(rig.folder / "sim.csv"), []
    for _ in range(2):
        assert (
            main(["panel", str(rig.config), "--seeds=3", "-o", sim, "--allow-code", "--json"]) == 0
        )
        results.append(json.loads(capsys.readouterr().out))
    assert results[0] == results[1]
    assert [own["success"] for own in results[0]["cases"].values()] == [1, 1, 0]
    assert len({own["metrics"]["energy"] for own in results[0]["trials"]}) == 9
    assert main(["report", str(rig.folder / "out"), "--sim", sim, "--json"]) == 0
    cases = json.loads(capsys.readouterr().out)["metrics"]["energy"]["cases"]
    for case in cases:
        assert case["sim"] == pytest.approx(results[0]["cases"][case["case_id"]]["energy"])
    assert len(cases) == 2


@given(st.integers(0, 2**32), st.sampled_from([1, 10]))
def test_jerk_takes_each_action_once_however_ticks_and_resends_fall(seed, resends):
    rng = np.random.default_rng(seed)
    actions = rng.normal(size=(60, 2))
    actions[20:30] = actions[19]
    starts = 0.02 * np.arange(60) + rng.uniform(0, 0.003, 60)
    times = (1e9 * (starts[:, None] + 0.0015 * np.arange(resends))).astype(np.int64).ravel()
    rows, last, clock = actions.repeat(resends, axis=0), np.zeros((4, 2)), np.zeros(metrics.CLOCK)
    for now in [*(20_000_000 * np.arange(1, 60) + 1_500_000), times[-1]]:
        metrics.jerk(now, times[times <= now], rows[times <= now], np.arange(2), 0.02, last, clock)
    assert clock[metrics.STEPS] == 60
    expected = np.square(np.diff(actions, 3, axis=0) / 0.02**3).mean(axis=1).sum()
    assert clock[metrics.JERK_SQUARES] == pytest.approx(expected)


@pytest.mark.slow
def test_the_gap_grows_with_the_mass_error(tmp_path, capsys, monkeypatch):
    monkeypatch.undo()
    cases = yaml.safe_load((ROOT / "config/arm/panel.yaml").read_text())["cases"]
    (tmp_path / "panel.yaml").write_text(yaml.safe_dump([cases[0], cases[-1]]))
    assert (
        main(
            [
                "demo",
                "panel",
                "--json",
                f"--out={tmp_path}",
                f"--set=episodes.panel={tmp_path}/panel.yaml",
            ]
        )
        == 0
    )
    found = [
        own["metrics"]["peak_effort"]
        for own in json.loads(capsys.readouterr().out)["reports"].values()
    ]
    assert sorted(own["mean_gap"] for own in found) == [own["mean_gap"] for own in found]
    worst = [own["cases"][0]["failure_label"] for own in found]
    assert worst == ["none", "none", "dynamics"]
