"""Drafts from tables: the time, its unit, the rate and the columns."""

import json

import h5py
import numpy as np
import pytest
import yaml

from rigs.leg import COLUMNS, record, worst_ratio
from rigs.setups import table
from rigs.shapes import quadruped
from rigs.tables import WRITERS, arrays_of, write_hdf5

pytestmark = pytest.mark.usefixtures("undiagnosed")

ROWS = record(2, noise=0)[::2]
EPOCH = 1_700_000_000
#: By the header of the time: its cells in row i, at 50 Hz.
TIMES = {
    "Time [s]": lambda i: f"{EPOCH + i / 50:.3f}",
    "Timestamp (us)": lambda i: f"{EPOCH * 10**6 + i * 20_000}",
    "stamp": lambda i: f"{EPOCH * 10**9 + i * 20_000_000}",
    "millis": lambda i: f"{i * 20}",
    "timestep,time": lambda i: f"{i},{i / 50}",
    "des_time,meas_time": lambda i: f"{i / 70},{i / 50}",
    "loop_time,t": lambda i: f"0.00{i % 7 + 1},{i / 50}",
    "sec,nanosec": lambda i: f"{EPOCH + i // 50},{i % 50 * 20_000_000}",
    "header.stamp.secs,header.stamp.nsecs": lambda i: f"{EPOCH + i // 50},{i % 50 * 20_000_000}",
    "when": lambda i: f"03/04/2024 14:00:{i / 50:06.3f}",
    "time": lambda i: f"{i / 50}" if i else "NaN",
    "timestep": lambda i: f"{i}",
}


def drafted(rig, tool, log):
    """The draft from a log, which must then replay to what the leg did."""
    assert "does not load" not in tool("init", "leg.xml", "--log", log, "-o", "new.yaml")[1]
    code, result = tool("replay", "new.yaml", log, "--json")
    assert code == 0, result
    assert result["alerts"] == []
    assert worst_ratio(result) < 0.01
    return yaml.safe_load((rig.folder / "new.yaml").read_text())


def text_of(rows):
    return [",".join(map(str, row)) for row in rows]


@pytest.mark.parametrize("header", TIMES)
def test_each_way_to_write_the_time_gives_the_rate(rig, tool, header):
    rows = [f"{TIMES[header](i)},{row}" for i, row in enumerate(text_of(ROWS[:, 1:]))]
    (rig.folder / "a.csv").write_text("\n".join([",".join([header, *COLUMNS[1:]]), *rows]))
    assert drafted(rig, tool, "a.csv")["rate"] == 50


def test_an_export_with_a_row_for_each_message(rig, tool):
    names = [f"/joint_states/{j}/{q}" for q in ("position", "velocity") for j in ("hip", "knee")]
    lines = [",".join(["__time", "/commands/data[0]", "/commands/data[1]", *names])]
    for row in ROWS:
        lines.append("{:.6f},,,{},{},{},{}".format(*row[:5]))
        lines.append("{:.6f},{},{},,,,".format(row[0] + 1e-6, *row[7:9]))
    (rig.folder / "a.csv").write_text("\n".join(lines))
    assert drafted(rig, tool, "a.csv")["rate"] == 50


def test_times_that_are_too_coarse_still_give_the_rate(rig, tool):
    rows = ROWS.copy()
    rows[:, 0] = np.arange(len(rows)) // 5 / 10
    tool("init", "leg.xml", "--log", rig.log(rows), "-o", "new.yaml")
    assert yaml.safe_load((rig.folder / "new.yaml").read_text())["rate"] == 50


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_binary_format(rig, tool, suffix):
    WRITERS[suffix](rig.folder / f"a{suffix}", arrays_of(ROWS))
    assert drafted(rig, tool, f"a{suffix}")["csv"]["time"] == "time"


def test_alohas_layout(rig, tool):
    arrays = arrays_of(ROWS)
    observed = {f"observations/{name}": arrays[name] for name in ("qpos", "qvel")}
    observed["observations/images/top"] = np.zeros((len(ROWS), 2, 3, 3), np.uint8)
    write_hdf5(rig.folder / "episode_0.hdf5", observed | {"action": arrays["action"]})
    assert drafted(rig, tool, "episode_0.hdf5")["csv"]["rate"] == 50


def test_robomimics_layout_states_its_rate(rig, tool):
    arrays = arrays_of(record(2, noise=0))
    demo = {
        "actions": arrays["action"],
        "next_obs/robot0_joint_pos": np.roll(arrays["qpos"], -1, axis=0),
        "obs/robot0_eef_pos": np.ones((200, 3)),
        "obs/robot0_joint_pos": arrays["qpos"],
        "obs/robot0_joint_pos_cos": np.cos(arrays["qpos"]),
        "obs/robot0_joint_vel": arrays["qvel"],
    }
    write_hdf5(
        rig.folder / "a.h5", {f"data/demo_{i}/{k}": v for i in (0, 1) for k, v in demo.items()}
    )
    with h5py.File(rig.folder / "a.h5", "a") as file:
        file["data"].attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": 100}})
    draft = drafted(rig, tool, "a.h5")
    assert (draft["rate"], draft["csv"]["rate"]) == (50, 100)


def test_the_joints_are_found_in_a_wide_array(rig, tool):
    noise = np.random.default_rng(0).normal(size=(len(ROWS), 3))
    observation = np.column_stack([noise, ROWS[:, 1:3], noise, ROWS[:, 3:5]])
    np.savez(rig.folder / "a.npz", obs=observation, act=ROWS[:, 7:9], dt=0.02)
    state = drafted(rig, tool, "a.npz")["csv"]["state"]
    assert state == {"{joint}/position": "obs[3:5]", "{joint}/velocity": "obs[8:10]"}


def test_a_file_without_a_header_is_drafted_or_explained(rig, tool):
    (rig.folder / "a.csv").write_text("\n".join(text_of(ROWS[:, [0, 1, 2, 3, 4, 7, 8]])))
    assert drafted(rig, tool, "a.csv")["csv"]["header"] is False
    (rig.folder / "b.csv").write_text("\n".join(text_of(ROWS[:, :5])))
    code, output = tool("init", "leg.xml", "--log", "b.csv", "-o", "b.yaml")
    assert code == 2
    assert "has no header" in output
    assert "{header: false, time: 0" in output


def test_headers_that_shorten_the_joints_names(rig, tool):
    header = ",".join(COLUMNS).replace("knee", "kn").replace("hip", "h")
    (rig.folder / "a.csv").write_text("\n".join([header, *text_of(ROWS)]))
    assert drafted(rig, tool, "a.csv")["csv"]["state"]["knee/position"] == "q_kn"


def draft_of_columns(rig, tool, columns, *model):
    rows = np.column_stack([np.arange(100) / 50, *columns.values()])
    tool("init", *model, "--log", table(rig, ["time", *columns], rows), "-o", "new.yaml")
    return yaml.safe_load((rig.folder / "new.yaml").read_text())["csv"]


def test_a_cars_columns_leave_out_its_pose_in_the_lane(rig, tool):
    wave = np.sin(np.arange(100) / 9)
    names = ["lane_yaw", "odom_linear_x", "odom_angular_z", "cmd_speed", "cmd_steering_angle"]
    draft = draft_of_columns(rig, tool, dict.fromkeys(names, wave))
    assert set(draft["state"].values()) == {"odom_linear_x", "odom_angular_z"}
    assert draft["command"]["base/steering_angle"] == "cmd_steering_angle"


@pytest.mark.parametrize(("upright", "scale"), [(-1, None), (1, -1)])
def test_projected_gravity_gives_the_orientation_with_either_sign(rig, tool, upright, scale):
    (rig.folder / "dog.urdf").write_text(quadruped())
    wave = np.sin(np.arange(100) / 9) / 20
    columns = {f"{kind}{index}": wave for kind in ("q", "cmd") for index in range(8)}
    columns |= {"proj_g_x": wave, "proj_g_y": wave, "proj_g_z": np.full(100, upright)}
    entry = draft_of_columns(rig, tool, columns, "dog.urdf")["state"]["base/orientation"]
    assert (entry["order"], entry.get("scale")) == ("gravity", scale)


def test_a_tools_wrench_is_not_taken_for_the_joints_efforts(rig, tool):
    wave = np.sin(np.arange(100) / 9)
    names = [f"{kind}_{i}" for kind in ("actual_q", "target_q", "actual_TCP_force") for i in (0, 1)]
    draft = draft_of_columns(rig, tool, dict.fromkeys(names, wave), "leg.xml")
    assert draft["state"] == {"{joint}/position": "actual_q_{index}"}
