"""A two-joint test robot: its model, config and logs, made with plain MuJoCo."""

import copy
import json
from functools import cache
from pathlib import Path

import mujoco
import numpy as np
import yaml

import gap_monitor
from gap_monitor.cli.main import main
from gap_monitor.monitor.setup import Setup

ROOT = Path(__file__).parents[2]
MODEL = """
<mujoco>
  <option timestep="0.002" integrator="implicitfast"/>
  <default><joint axis="0 1 0" damping="0.1" armature="0.01"/></default>
  <worldbody>
    <body name="upper"><joint name="hip"/><geom type="capsule" fromto="0 0 0 0 0 -.3" size=".02" mass="1"/>
      <body name="lower" pos="0 0 -.3"><joint name="knee"/>
        <geom type="capsule" fromto="0 0 0 0 0 -.3" size=".02" mass=".5"/></body>
    </body>
  </worldbody>
  <actuator><position joint="hip" kp="20" kv="1"/><position joint="knee" kp="10" kv=".5"/></actuator>
</mujoco>
"""  # noqa: E501
JOINTS = ("hip", "knee")
COLUMNS = ["time", *(f"{kind}_{j}" for kind in ("q", "v", "tau", "u", "goal") for j in JOINTS)]
CONFIG = {
    "rate": 50,
    "model": {"path": "leg.xml"},
    "state": {"topic": "joint_states", "rate": 100},
    "command": {"topic": "commands", "rate": 50},
    "goal": {"topic": "goal"},
    "twin": {"horizon": 0.04},
    "detector": {"learning_time": 5},
    "episodes": {"duration": 2},
    "csv": {
        "state": {
            "{joint}/position": "q_{joint}",
            "{joint}/velocity": "v_{joint}",
            "{joint}/effort": "tau_{joint}",
        },
        "command": {"{joint}/position": "u_{joint}"},
        "goal": {"{joint}/position": "goal_{joint}"},
    },
}
POLICY_CODE = """
import numpy as np

def act(observation):
    position, error, last = observation.reshape(3, 2)
    return 0.3 * last + 0.7 * (position + 0.5 * np.tanh(error))
"""
POLICY = {
    "callable": "policy.py:act",
    "observation": ["joint_position", "goal_error", "last_action"],
}


@cache
def _recorded(seconds, seed, noise, push, mass, delay, garble, alter, still):
    model = mujoco.MjModel.from_xml_string(MODEL)
    model.body_mass[2] *= mass
    data, rng, scope = mujoco.MjData(model), np.random.default_rng(seed), {}
    exec(POLICY_CODE, scope)
    rows, sent, action = [], [np.zeros(2)] * (delay + 1), np.zeros(2)
    for i in range(round(seconds * 100)):
        time = i / 100
        if i % 70 == 0 and not (still and i):
            goal = rng.uniform(-1, 1, 2)
        q, v = (
            data.qpos + noise * rng.normal(0, 1e-4, 2),
            data.qvel + noise * rng.normal(0, 5e-3, 2),
        )
        if i % 2 == 0:
            action = scope["act"](np.concatenate([q, goal - q, action]))
            command = garble(action) if garble else action
        rows.append([time, *q, *v, *data.qfrc_actuator, *command, *goal])
        sent.append(command)
        data.ctrl[:] = sent[-1 - delay]
        data.qfrc_applied[1] = push[2] if push and push[0] <= time < push[1] else 0.0
        if alter:
            alter(model, data, time)
        mujoco.mj_step(model, data, 5)
    return np.array(rows)


def record(
    seconds=3.0,
    *,
    seed=0,
    noise=1.0,
    push=None,
    mass=1.0,
    delay=0,
    garble=None,
    alter=None,
    still=False,
):
    """Rows at 100 Hz. ``push`` is start, end and torque on the knee; ``delay`` is in rows.

    ``alter(model, data, time)`` is called before each row's physics. ``still`` keeps one goal.
    """
    return _recorded(seconds, seed, noise, push, mass, delay, garble, alter, still).copy()


def column(name):
    return COLUMNS.index(name)


def as_text(rows):
    return (
        "\n".join([",".join(COLUMNS), *(",".join(f"{x:.9f}" for x in row) for row in rows)]) + "\n"
    )


def numbers(result):
    """A result without the parts that name files and runs."""
    skip = ("replay_uri", "run_id", "stamp")
    episodes = [{k: v for k, v in record.items() if k not in skip} for record in result["episodes"]]
    return {key: result[key] for key in ("ticks", "channels", "alerts")} | {"episodes": episodes}


def causes(result):
    return [alert["cause"] for alert in result["alerts"]]


class Rig:
    """The robot's files in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "leg.yaml"
        (folder / "leg.xml").write_text(MODEL)
        (folder / "policy.py").write_text(POLICY_CODE)
        self.settings = copy.deepcopy(CONFIG)
        self.configure()

    def configure(self, **sections):
        self.settings.update(sections)
        self.config.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        return self

    def setup(self, *overrides):
        return Setup.load(self.config, overrides, allow_code=True)

    def log(self, rows, name="log.csv"):
        (self.folder / name).write_text(as_text(rows))
        return self.folder / name

    def replay(self, log, **options):
        log = self.log(log) if isinstance(log, np.ndarray) else log
        return gap_monitor.replay(self.config, log, allow_code=True, **options)

    def baseline(self, rows=None):
        log = self.log(record(12, seed=9) if rows is None else rows, "healthy.csv")
        path = self.folder / "baseline.json"
        assert main(["baseline", str(self.config), str(log), "-o", str(path), "--allow-code"]) == 0
        return path


def records_in(folder):
    return [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()]


def worst_ratio(result, text="velocity"):
    """Of the twin's error to that of "nothing changes", over the channels with that text."""
    channels = [c for name, c in result["channels"].items() if text in name]
    return max(channel["rms"] / max(channel["hold_rms"], 1e-9) for channel in channels)


def assert_exact(result, limit=1e-3, text="velocity"):
    assert result["alerts"] == [], result["alerts"]
    assert worst_ratio(result, text) < limit, worst_ratio(result, text)
