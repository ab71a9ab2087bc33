"""How a run is cut into episodes: by a topic, by rules, and by the operator."""

import numpy as np
import pytest
import yaml

from gap_monitor import Engine
from gap_monitor.demo import wire
from rigs.bags import leg_messages, write_bag
from rigs.leg import COLUMNS, POLICY, column, comparable, record, records_in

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


def drive(engine, rows, calls):
    """Feed every other row, first making the call for its time if there is one. Returns records."""
    records = []
    for row in rows[::2]:
        cells = dict(zip(COLUMNS, row.tolist(), strict=True))
        if cells["time"] in calls:
            calls[cells["time"]]()
        state, sent, goal = {}, {}, {}
        for joint in ("hip", "knee"):
            state[f"{joint}/position"] = cells[f"q_{joint}"]
            state[f"{joint}/velocity"] = cells[f"v_{joint}"]
            state[f"{joint}/effort"] = cells[f"tau_{joint}"]
            sent[f"{joint}/position"] = cells[f"u_{joint}"]
            goal[f"{joint}/position"] = cells[f"goal_{joint}"]
        records += engine.step(cells["time"], state, sent, goal)["episodes"]
    return records + engine.finish()


@pytest.mark.slow
def test_a_topic_starts_and_ends_cases_and_gives_the_verdict(rig):
    with_panel(rig, topic="case")
    messages = list(leg_messages(record(3)))
    texts = {0.5: "../near", 0.6: "../near", 1.2: "FAILURE", 1.5: "=far", 2.0: "unlisted"}
    messages += [
        ("/case", wire.STRING, messages[0][2] + round(time * 1e9), wire.string(text))
        for time, text in texts.items()
    ]
    out = rig.folder / "out"
    result = rig.replay(
        write_bag(rig.folder / "bag", sorted(messages, key=lambda message: message[2])), out=out
    )
    episodes = [
        (
            episode["case_id"],
            round(episode["start"], 1),
            episode["ended_by"],
            bool(episode["panel_hash"]),
        )
        for episode in result["episodes"]
    ]
    assert episodes == [
        ("../near", 0.5, "request", True),
        ("=far", 1.5, "request", True),
        ("unlisted", 2.0, "stop", False),
    ]
    first = result["episodes"][0]
    assert (first["metrics"]["success"]["gap"], first["failure_label"]) == (-1, "task_semantics")
    assert not [file for file in rig.folder.rglob("*") if "near" in file.name]
    assert comparable(rig.replay(out)) == comparable(result)


def test_rules_start_and_end_episodes_and_take_the_cases_in_order(rig):
    rows = record(3)
    with_panel(rig, start="distance(*/position, goal) > 0.4", end=REACHED)
    records = rig.replay(rows)["episodes"]
    assert [episode["case_id"] for episode in records[:3]] == ["../near", "=far", "never"]
    distance = np.hypot(
        *(rows[:, column(f"q_{j}")] - rows[:, column(f"goal_{j}")] for j in ("hip", "knee"))
    )
    for episode in records[:2]:
        assert (
            distance[round(100 * episode["start"])]
            > 0.4
            > 0.15
            > distance[round(100 * episode["end"])]
        )
        success, time = (episode["metrics"][name] for name in ("success", "time_to_complete"))
        assert (success["sim"], success["real"], success["better"]) == (1, 1, "more")
        assert [time["sim"], time["real"]] == pytest.approx(
            [episode["end"] - episode["start"]] * 2, abs=0.03
        )
    assert records[2]["metrics"]["success"]["real"] == 0
    assert "time_to_complete" not in records[2]["metrics"]


def test_the_operator_judges_where_there_is_no_rule(rig):
    rig.configure(policy=POLICY, episodes={"continuous": False})
    engine = Engine(rig.config, allow_code=True, out=rig.folder / "out")
    calls = {0.4: lambda: engine.start_episode("<b>"), 1.0: lambda: engine.end_episode("Success")}
    (only,) = drive(engine, record(1.5), calls)
    assert (only["case_id"], only["metrics"]["success"]["real"]) == ("<b>", 1)
    assert only["metrics"]["success"]["sim"] is None
    assert records_in(rig.folder / "out") == [only]
