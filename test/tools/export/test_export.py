"""``export``."""

import json
import shutil

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

from rigs.leg import POLICY, ROOT, column, record
from rigs.messages import bag_of
from rigs.vehicles import base_odometry, drive_rig, twist

WHEEL = """<mujoco><option integrator="implicitfast"/><worldbody>
<body><joint name="wheel"/><geom size=".1"/></body></worldbody>
<actuator><velocity joint="wheel" kv="1"/></actuator></mujoco>"""
VECTORS = ("state", "next", "predicted", "change", "error")


@pytest.mark.slow
def test_transitions_are_aligned_and_the_push_is_hard(rig, tool, undiagnosed, capsys):
    rows = record(4, push=(2, 2.5, 2.0))
    baseline = rig.configure(policy=POLICY).baseline()
    options = "--allow-code", "--baseline", baseline, "--json"
    words = "export", "leg.yaml", rig.log(rows), "-o", "out.parquet", *options
    capsys.readouterr()
    tool(*words)
    _, result = tool(*words)
    table = parquet.read_table(rig.folder / "out.parquet")
    columns = {name: np.array(values) for name, values in table.to_pydict().items()}
    names = json.loads(table.schema.metadata[b"gap_monitor"])["names"]
    knee = names["state"].index("knee/velocity")
    at = np.round(columns["time"] * 100).astype(int)
    assert result["rows"] == len(at) > 190
    np.testing.assert_allclose(columns["state"][:, knee], rows[at, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(columns["next"][:, knee], rows[at + 4, column("v_knee")], atol=1e-5)
    np.testing.assert_allclose(columns["action"][:, 1], rows[at, column("u_knee")], atol=1e-5)
    position, error, last = columns["observation"][5:].reshape(-1, 3, 2).transpose(1, 0, 2)
    np.testing.assert_allclose(
        0.3 * last + 0.7 * (position + 0.5 * np.tanh(error)), columns["action"][5:], atol=1e-3
    )
    quiet = columns["time"] < 1.4
    pushed = (columns["time"] > 2.1) & (columns["time"] < 2.4)
    assert np.abs(columns["next"] - columns["predicted"])[quiet, knee].max() < 0.05
    assert (columns["hard"][pushed].all(), columns["hard"][quiet].any()) == (True, False)
    assert (set(columns["label"][quiet]), set(columns["cause"][pushed])) == ({"none"}, {"unknown"})


def exported(tool, *logs):
    """The result, the columns by name, and the names in the state."""
    _, result = tool("export", "leg.yaml", *logs, "-o", "out.parquet", "--json")
    table = parquet.read_table("out.parquet")
    columns = {name: np.array(values) for name, values in table.to_pydict().items()}
    return result, columns, json.loads(table.schema.metadata[b"gap_monitor"])["names"]["state"]


@pytest.mark.parametrize("speed", [7.0, 200.0])  # The latter is over half a turn in each tick.
@pytest.mark.parametrize("wraps", [True, False], ids=["wrapped", "unwrapped"])
def test_a_wheels_angles_have_one_convention_and_exact_differences(
    rig, tool, undiagnosed, wraps, speed
):
    (rig.folder / "leg.xml").write_text(WHEEL)
    state = {"wheel/position": "q", "wheel/velocity": "v"}
    rig.configure(goal=None, csv={"state": state, "command": {"wheel/velocity": "u"}})
    times = np.arange(200) / 100
    angles = 1e6 + speed * times
    logged = (angles + np.pi) % (2 * np.pi) - np.pi if wraps else angles
    rows = np.column_stack([times, logged, np.full((200, 2), speed)])
    np.savetxt("log.csv", rows, "%.9f", ",", header="time,q,v,u", comments="")

    _, columns, names = exported(tool, "log.csv")
    angle = {key: columns[key][:, names.index("wheel/position")] for key in VECTORS}
    assert np.abs(angle["state"]).max() <= np.pi
    np.testing.assert_allclose(
        np.exp(1j * angle["state"]), np.exp(1j * (1e6 + speed * columns["time"])), atol=1e-6
    )
    for change in (angle["change"], angle["next"] - angle["state"]):
        np.testing.assert_allclose(change, 0.04 * speed, atol=2e-6)
    for error in (angle["error"], angle["next"] - angle["predicted"]):
        np.testing.assert_allclose(error, 0, atol=1e-4)


def test_a_bases_heading_goes_on_through_half_a_turn(rig, tool, undiagnosed):
    drive_rig(rig, type="differential")
    sent = [twist(i / 10, 0.3001, 2) for i in range(60)]
    _, columns, names = exported(tool, bag_of(rig.folder, base_odometry(lambda _: (0.3, 2)) + sent))
    yaw = {key: columns[key][:, names.index("base/orientation_z")] for key in VECTORS}
    np.testing.assert_allclose(yaw["next"] - yaw["state"], 0.4, atol=1e-5)
    np.testing.assert_allclose(yaw["next"], yaw["predicted"], atol=1e-3)


def test_repeated_logs_and_rows_count_once(rig, tool, undiagnosed):
    rows = record(3)
    logs = rig.log(rows), rig.log(rows, "copy.csv"), rig.log(rows[100:], "cut.csv")
    once, again = exported(tool, logs[0])[0], exported(tool, logs[0], *logs)[0]
    assert (again["rows"], once["notes"]) == (once["rows"], [])
    assert ["once" in note for note in again["notes"]] == [True] * 3
    other = rig.log(record(3, seed=1), "other.csv")
    assert exported(tool, logs[0], other)[0]["rows"] == 2 * once["rows"]


@pytest.mark.parametrize("command", [("export", "leg.yaml", "log.csv"), ("excite", "leg.yaml")])
@pytest.mark.parametrize("name", ["log.csv", "leg.yaml", "leg.xml", "mine.parquet"])
def test_no_file_of_the_users_is_replaced(rig, tool, command, name):
    rig.log(record(1))
    parquet.write_table(pyarrow.table({"time": [0.0]}), "mine.parquet")
    before = (rig.folder / name).read_bytes()
    code, text = tool(*command, "-o", name)
    assert (code, len(text.splitlines()), (rig.folder / name).read_bytes()) == (2, 1, before)


@pytest.mark.parametrize("sample", ["v1/transitions.parquet", "transitions_2.parquet"])
def test_a_stored_export_is_replaced_by_one_with_its_columns(rig, tool, undiagnosed, sample):
    stored = ROOT / "test/fixtures" / sample
    shutil.copyfile(stored, "out.parquet")
    exported(tool, rig.log(record(1)))
    assert set(parquet.read_schema(stored)) <= set(parquet.read_schema("out.parquet"))
