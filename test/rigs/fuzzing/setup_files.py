"""Fuzz targets for the files that describe a robot and its policy."""

import json
import shutil

import yaml

from gap_monitor.config.load import load_config
from gap_monitor.episodes.panel import PanelRunner
from gap_monitor.monitor.setup import Setup
from rigs.contracts import ISAAC_LAB, MJLAB, UNITREE, export_policy
from rigs.deployed import save_network
from rigs.fuzzing.harness import (
    damaged_json,
    encodable,
    replay_to_json,
    write_text,
)
from rigs.leg import MODEL, ROOT, Rig
from rigs.mutating import mutated_bytes, mutated_text
from rigs.urdf import SERVOS, urdf


def config(folder):
    """The values of each shipped config, and of the leg's."""
    shutil.copytree(ROOT / "config", folder, dirs_exist_ok=True)
    modes = {"off": {"when": ["abs(hip/position) > 3", "silent(commands)"]}}
    episodes = {"success": "distance(*/position, goal) < 0.1", "end": "knee/velocity > 9"}
    Rig(folder).configure(modes=modes, episodes=episodes, training={"command_delay": [0, 1]})
    loaded = [load_config(file) for file in sorted(folder.glob("*.yaml"))]
    trees = [
        (config.model_dump(mode="json", exclude_unset=True), config.model_dump(mode="json"))
        for config in loaded
    ]

    def attempt(rng):
        replay_to_json(
            Setup.load(write_text(folder / "damaged.yml", damaged_json(rng, *rng.choice(trees))))
        )

    return attempt


def yaml_text(folder):
    """The text of each shipped config, or an override."""
    shutil.copytree(ROOT / "config", folder, dirs_exist_ok=True)
    texts = [file.read_text() for file in sorted(folder.glob("*.yaml"))]

    def attempt(rng):
        text = rng.choice(texts)
        overrides = ["state.0.rate=9", "model.path=arm/arm.xml"]
        if rng.random() < 0.3:
            overrides = [mutated_text(rng, rng.choice(overrides))]
            load_config(write_text(folder / "damaged.yml", text), overrides)
        else:
            load_config(write_text(folder / "damaged.yml", mutated_text(rng, text)))

    return attempt


def panel(folder):
    """A panel of cases for the arm."""
    case = {"id": "a", "start": {"waist/position": 0.1}, "success": "abs(waist/position) < 1"}
    case["goal"] = [{"waist/position": 0.2}, {"at": 0.2, "elbow/position": 1}]
    tree = {"cases": [case], "spread": {"*/position": 0.1}, "noise": {"*/velocity": 0.01}}

    def attempt(rng):
        file = write_text(folder / "panel.yaml", damaged_json(rng, tree))
        setup = Setup.load(ROOT / "config/arm.yaml", [f"episodes={{panel: {file}, duration: 0.5}}"])
        runner = PanelRunner(setup.config, setup.robot, setup.policy, setup.task)
        json.dumps(runner.run(setup.task.panel.cases[0], 0), allow_nan=False)

    return attempt


def model(folder):
    """The leg's MJCF or URDF."""
    rig = Rig(folder).configure(actuators=SERVOS)
    texts = (MODEL, urdf("package://a/b.stl"))

    def attempt(rng):
        write_text(folder / "leg.xml", mutated_text(rng, rng.choice(texts)))
        replay_to_json(rig.setup())

    return attempt


def contracts(folder):
    """A policy contract, as each framework exports it."""
    rig = Rig(folder)
    export_policy(rig, "unitree")
    unitree = yaml.safe_load(UNITREE.replace("!!python/object/apply:builtins.slice", ""))

    def attempt(rng):
        tree = rng.choice((ISAAC_LAB, unitree, MJLAB))
        metadata = None
        overrides = []
        if tree is MJLAB:
            key = rng.choice(list(MJLAB))
            text = encodable(mutated_text(rng, MJLAB[key]))
            metadata = MJLAB | {key: text}
            overrides = ["policy.contract=null", "rate=50"]
        save_network(folder / "policy.onnx", {"obs": 10}, metadata=metadata)
        write_text(folder / "contract.yaml", damaged_json(rng, tree))
        replay_to_json(rig.setup(*overrides))

    return attempt


def network(folder):
    """The bytes of an ONNX policy."""
    policy = {"path": "policy.onnx", "observation": ["joint_position"]}
    rig = Rig(folder).configure(policy=policy)
    file = folder / "policy.onnx"
    save_network(file, {"obs": 2}, hidden=2, metadata={"a": "b"})
    content = file.read_bytes()

    def attempt(rng):
        file.write_bytes(mutated_bytes(rng, content))
        replay_to_json(rig.setup())

    return attempt
