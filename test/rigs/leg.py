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
from gap_monitor.diagnosis import jobs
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
#: Time, then each joint's position, velocity, torque, commanded position and goal.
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
#: The files that a config can name, and the baselines that have been learned in this process.
_SETUP_SUFFIXES = (".json", ".npz", ".onnx", ".py", ".urdf", ".xml", ".yaml")
_BASELINES = {}


@cache
def _simulate(*, seconds, seed, noise, push, mass, delay, garble, alter, still):
    model = mujoco.MjModel.from_xml_string(MODEL)
    model.body_mass[2] *= mass
    data = mujoco.MjData(model)
    rng = np.random.default_rng(seed)
    policy = {}
    exec(POLICY_CODE, policy)
    rows = []
    commands = [np.zeros(2)] * (delay + 1)
    action = np.zeros(2)
    for i in range(round(seconds * 100)):
        time = i / 100
        if i == 0 or (i % 70 == 0 and not still):
            goal = rng.uniform(-1, 1, 2)
        position = data.qpos + noise * rng.normal(0, 1e-4, 2)
        velocity = data.qvel + noise * rng.normal(0, 5e-3, 2)
        if i % 2 == 0:
            action = policy["act"](np.concatenate([position, goal - position, action]))
            command = garble(action) if garble else action
        rows.append([time, *position, *velocity, *data.qfrc_actuator, *command, *goal])
        commands.append(command)
        data.ctrl[:] = commands[-1 - delay]
        data.qfrc_applied[1] = _push_torque(push, time)
        if alter:
            alter(model, data, time)
        mujoco.mj_step(model, data, 5)
    return np.array(rows)


def _push_torque(push, time):
    if not push:
        return 0.0
    start, end, torque = push
    return torque if start <= time < end else 0.0


def with_knee_strength(model, share):
    model.actuator_gainprm[1, 0] = 10 * share
    model.actuator_biasprm[1, 1:3] = -10 * share, -0.5 * share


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
    """A log of the leg under its policy: a row of COLUMNS at 100 Hz, in SI units.

    Args:
        seconds: The length of the log.
        seed: Of the goals and the sensor noise.
        noise: A factor on the sensor noise.
        push: Start and end in s, and torque in N m, of a push on the knee.
        mass: A factor on the lower link's mass.
        delay: How late commands reach the motors, in rows of 10 ms.
        garble: Turns the policy's action into the command that is sent.
        alter: Called with the model, the data and the time in s before each row's physics.
        still: Keeps the first goal throughout.
    """
    cached_rows = _simulate(
        seconds=seconds,
        seed=seed,
        noise=noise,
        push=push,
        mass=mass,
        delay=delay,
        garble=garble,
        alter=alter,
        still=still,
    )
    return cached_rows.copy()


def column(name):
    """The index in a row of a column such as ``q_hip``."""
    return COLUMNS.index(name)


def as_text(rows):
    """The rows as CSV, with a header."""
    lines = [",".join(f"{value:.9f}" for value in row) for row in rows]
    return "\n".join([",".join(COLUMNS), *lines]) + "\n"


def comparable(result):
    """A replay's result without the parts that name files and runs."""
    run_keys = ("replay_uri", "run_id", "log_id", "stamp")
    episodes = [
        {key: value for key, value in episode.items() if key not in run_keys}
        for episode in result["episodes"]
    ]
    return {key: result[key] for key in ("ticks", "channels", "alerts")} | {"episodes": episodes}


def causes(result):
    """The cause of each alert in a replay's result."""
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
        """Replaces whole sections of the config file, and returns the rig."""
        self.settings.update(sections)
        self.config.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        return self

    def setup(self, *overrides):
        """Loads the config, with overrides such as ``rate=100``."""
        return Setup.load(self.config, overrides, allow_code=True)

    def log(self, rows, name="log.csv"):
        """Writes rows as a CSV file, and returns its path."""
        (self.folder / name).write_text(as_text(rows))
        return self.folder / name

    def replay(self, log, **options):
        """The result of replaying a path or an array of rows."""
        log = self.log(log) if isinstance(log, np.ndarray) else log
        return gap_monitor.replay(self.config, log, allow_code=True, **options)

    def baseline(self, rows=None):
        """Learns a baseline from rows, by default 12 healthy seconds, and returns its path."""
        log = self.log(record(12, seed=9) if rows is None else rows, "healthy.csv")
        path = self.folder / "baseline.json"
        # Many tests start from the same files. The search for standing gaps may be patched out.
        files = sorted(file for file in self.folder.rglob("*") if file.suffix in _SETUP_SUFFIXES)
        contents = hash(tuple(file.read_bytes() for file in (log, *files)))
        key = contents, jobs.find_standing_gaps.__name__
        if key not in _BASELINES:
            words = ["baseline", str(self.config), str(log), "-o", str(path), "--allow-code"]
            assert main(words) == 0
            _BASELINES[key] = path.read_bytes()
        path.write_bytes(_BASELINES[key])
        return path


def records_in(folder):
    """The episode records in an output folder."""
    return [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()]


def worst_ratio(result, text="velocity"):
    """The twin's RMS error over that of "nothing changes", at worst, in channels named ``text``."""
    channels = [channel for name, channel in result["channels"].items() if text in name]
    return max(channel["rms"] / max(channel["hold_rms"], 1e-9) for channel in channels)


def assert_exact(result, limit=1e-3, text="velocity"):
    """No alert was raised, and ``worst_ratio`` is under ``limit``."""
    assert result["alerts"] == [], result["alerts"]
    assert worst_ratio(result, text) < limit, worst_ratio(result, text)
