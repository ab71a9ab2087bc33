"""A cart with no commands among agents whose motion a test sets. A run is a folder of tables."""

import numpy as np
import yaml

from gap_monitor.config.agents import AgentsConfig
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.opening import open_log
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.tools.replay.run import replay_log
from gap_monitor.twin.agents import scene
from gap_monitor.twin.agents.model_kernels import advance

PERIOD, NOISE = 0.1, 0.02
CART_SPEED = 1.5
CONFIG = {
    "name": "yard",
    "rate": 10,
    "drive": {"type": "ackermann", "wheelbase": 1.5},
    "state": {"topic": "odom", "type": "Odometry"},
    "agents": {
        "topics": "people",
        "table": {"file": "agents.csv", "id": "id", "kind": "class", "position": ["x", "y"]},
        "noise": NOISE,
        "footprint": {"length": 2, "width": 1},
    },
    "csv": {
        "time": "time",
        "state": {
            f"base/{signal}": {"file": "cart.csv", "column": column}
            for signal, column in [
                ("position_x", "x"),
                ("position_y", "y"),
                ("orientation_z", "yaw"),
            ]
        },
    },
}


def model_with(**sections):
    return scene.parameters_of(AgentsConfig.model_validate({"topics": "people", **sections}))


def agent(x, y, vx=0.0, vy=0.0, kind=scene.PERSON, number=1):
    """One that moves as it would like to."""
    return np.array([x, y, vx, vy, vx, vy, kind, number, 0.0])


def outline(x=0.0, y=0.0, vx=0.0, vy=0.0, yaw=0.0, length=2.0, width=1.0):
    return np.array([x, y, vx, vy, yaw, length / 2, width / 2], float)


def setup_in(folder, *overrides):
    (folder / "yard.yaml").write_text(yaml.safe_dump(CONFIG))
    return Setup.load(folder / "yard.yaml", overrides)


def crossing(speed=1.3, spread=0.1):
    """Makes people who would meet the cart after 5 s, from any side."""

    def make(rng, cart, _number):
        angle = rng.choice([-1, 1]) * rng.uniform(1.0, 2.8)
        velocity = speed * rng.lognormal(0, spread) * np.array([np.cos(angle), np.sin(angle)])
        return agent(*cart[:2] + 5 * (cart[2:4] - velocity) + rng.normal(0, 1, 2), *velocity)

    return make


def following(speed=4.0):
    """Makes vehicles that catch up with the cart: one in its lane, and the next in a free one."""

    def make(rng, cart, number):
        start, lane = cart[0] - rng.uniform(22, 30), 6 * (number % 2)
        return agent(start, lane, speed * rng.lognormal(0, 0.1), kind=scene.VEHICLE)

    return make


def record(folder, seconds, make, model, every=2.5, stay=10.0, seed=0):
    """Writes a run in which agents come ``every`` s, and move by the twin's ``model``."""
    rng, carts, rows = np.random.default_rng(seed), ["time,x,y,yaw"], ["time,id,class,x,y"]
    agents, births = np.zeros((0, scene.AGENT_SIZE)), np.zeros(0)
    for tick in range(round(seconds / PERIOD)):
        time = tick * PERIOD
        cart = outline(CART_SPEED * time, 0, CART_SPEED)
        advance(agents, cart, model, PERIOD)
        agents, births = agents[time - births < stay], births[time - births < stay]
        number, phase = divmod(tick, round(every / PERIOD))
        if not phase:
            agents, births = np.vstack([agents, make(rng, cart, number)]), np.append(births, time)
            agents[-1, scene.NUMBER] = number + 1
        carts.append(f"{time:.1f},{cart[0]:.4f},0,0")
        for row in agents:
            x, y = rng.normal(row[:2], NOISE)
            label = "car" if row[scene.KIND] else "pedestrian"
            rows.append(f"{time:.1f},{row[scene.NUMBER]:.0f},{label},{x:.4f},{y:.4f}")
    folder.mkdir()
    (folder / "cart.csv").write_text("\n".join(carts) + "\n")
    (folder / "agents.csv").write_text("\n".join(rows) + "\n")
    return folder


def mean_speed(run):
    """Of the agents in a run's table, over steps of a second."""
    rows = np.loadtxt(run / "agents.csv", delimiter=",", skiprows=1, usecols=(1, 3, 4))
    paths = [rows[rows[:, 0] == number, 1:][::10] for number in set(rows[:, 0])]
    return np.linalg.norm(np.concatenate([np.diff(p, axis=0) for p in paths]), axis=1).mean()


def log_of(setup, run):
    return open_log(run, setup.config, setup.robot.layout)


def with_baseline(setup, run):
    return learn_baseline(setup, [log_of(setup, run).frames()])[0]


def replayed(setup, run, out=None):
    return replay_log(setup, log_of(setup, run), out).to_json()
