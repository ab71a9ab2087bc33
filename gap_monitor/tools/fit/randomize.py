"""The ranges in ranges.yaml, in the forms that three trainers take. ``fit`` copies this file.

    Isaac Lab           for name, term in isaac_lab_events().items():
                            setattr(env_cfg.events, name, term)
    mjlab               env_cfg.events.update(mjlab_events())
    MuJoCo Playground   randomization_fn=playground_randomizer(env.mj_model)

Each takes a stage: narrow, medium or wide. Delay is set on the trainer's actuators, from
``delay_steps``. Rotors, drives and IMU offsets have no stock term: read them with ``ranges``.
Pass a simulated LiDAR or depth camera through ``measured_ranges``.
"""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml

Range = tuple[float, float]


def _saved() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("ranges.yaml").read_text("utf-8")))


def stage_at(progress: float) -> str:
    """The curriculum's stage once this share of training, from 0 to 1, is done."""
    return [str(own["stage"]) for own in _saved()["curriculum"] if own["from"] <= progress][-1]


def ranges(stage: str = "wide", relative_to: str = "") -> dict[str, Range]:
    """By parameter. ``relative_to`` subtracts its value ``before`` the fit, or its ``centre``."""
    return {
        name: (own[stage][0] - own.get(relative_to, 0), own[stage][1] - own.get(relative_to, 0))
        for name, own in _saved()["parameters"].items()
    }


def measured_ranges(topic: str, exact: Any, rng: np.random.Generator) -> Any:
    """A simulator's ranges with that sensor's bias and noise, and inf for rays that it drops."""
    rows = _range_tables()[topic]

    def at_range(name: str) -> Any:
        known = [(row["range"], row[name]) for row in rows if name in row] or [(0.0, 0.0)]
        return np.interp(exact, [own[0] for own in known], [own[1] for own in known])

    noisy = exact + at_range("bias") + at_range("noise") * rng.standard_normal(np.shape(exact))
    return np.where(rng.random(np.shape(exact)) < at_range("dropout"), np.inf, noisy)


@cache
def _range_tables() -> dict[str, Any]:
    return {
        topic: own["by_range"] for topic, own in _saved()["sensors"].items() if "by_range" in own
    }


def delay_steps(timestep: float, stage: str = "wide") -> tuple[int, int]:
    """The least and the most physics steps of delay, with the motors' mean lag counted in."""
    own = ranges(stage)
    lags = [
        (low + high) / 2
        for part, (low, high) in _each(own, "lag")
        if part not in ("rotors", "drive")
    ]
    low, high = (end + sum(lags) / max(len(lags), 1) for end in own["command_delay"])
    return math.floor(low / timestep), math.ceil(high / timestep)


def _each(own: dict[str, Range], quantity: str) -> Iterator[tuple[str, Range]]:
    for name, ends in own.items():
        if name.endswith(f"/{quantity}"):
            yield name.rpartition("/")[0], ends


def isaac_lab_events(stage: str = "wide", asset: str = "robot") -> dict[str, Any]:
    """For the asset as it was before the fit. Joint friction is an effort from Isaac Sim 5 on."""
    from isaaclab.envs import mdp
    from isaaclab.managers import EventTermCfg, SceneEntityCfg

    own, shifts, terms = ranges(stage), ranges(stage, "before"), list[Any]()

    def add(function: Any, key: str, name: str, **params: Any) -> None:
        entity = SceneEntityCfg(asset, **({key: [re.escape(name)]} if name else {}))
        terms.append(
            EventTermCfg(func=function, mode="startup", params={"asset_cfg": entity, **params})
        )

    for quantity, function, key, argument in (
        ("mass", mdp.randomize_rigid_body_mass, "body_names", "mass"),
        ("friction", mdp.randomize_joint_parameters, "joint_names", "friction"),
        ("armature", mdp.randomize_joint_parameters, "joint_names", "armature"),
        ("kp", mdp.randomize_actuator_gains, "joint_names", "stiffness"),
        ("kd", mdp.randomize_actuator_gains, "joint_names", "damping"),
    ):
        for part, ends in _each(own, quantity):
            add(function, key, part, operation="abs", **{f"{argument}_distribution_params": ends})
    for body, _ in _each(own, "com_x"):
        axes = {axis: shifts[f"{body}/com_{axis}"] for axis in "xyz"}
        add(mdp.randomize_rigid_body_com, "body_names", body, com_range=axes)
    if grip := own.get("contact_friction"):
        frictions = {"static_friction_range": grip, "dynamic_friction_range": grip}
        add(
            mdp.randomize_rigid_body_material,
            "",
            "",
            restitution_range=(0.0, 0.0),
            num_buckets=64,
            **frictions,
        )
    return {f"calibrated_{i}": term for i, term in enumerate(terms)}


def mjlab_events(stage: str = "wide", asset: str = "robot") -> dict[str, Any]:
    """mjlab sets gains by group, so they are scaled around those of the calibrated model."""
    from mjlab.envs.mdp import dr
    from mjlab.managers.event_manager import EventTermCfg
    from mjlab.managers.scene_entity_config import SceneEntityCfg

    own, saved, terms = ranges(stage), _saved()["parameters"], list[Any]()

    def add(function: Any, key: str, name: str, **params: Any) -> None:
        entity = SceneEntityCfg(asset, **({key: (re.escape(name),)} if name else {}))
        terms.append(
            EventTermCfg(func=function, mode="startup", params={"asset_cfg": entity, **params})
        )

    def scales(quantity: str) -> Range:
        centres = (
            (saved[f"{part}/{quantity}"]["centre"], ends) for part, ends in _each(own, quantity)
        )
        ratios = [(low / centre, high / centre) for centre, (low, high) in centres if centre]
        lows, highs = map(sorted, zip(*ratios or [(1.0, 1.0)], strict=True))
        return lows[len(lows) // 2], highs[len(highs) // 2]

    for quantity, function, key in (
        ("mass", dr.body_mass, "body_names"),
        ("friction", dr.joint_friction, "joint_names"),
        ("damping", dr.joint_damping, "joint_names"),
        ("armature", dr.joint_armature, "joint_names"),
    ):
        for part, ends in _each(own, quantity):
            add(function, key, part, operation="abs", ranges=ends)
    for body, _ in _each(own, "com_x"):
        axes = {i: own[f"{body}/com_{axis}"] for i, axis in enumerate("xyz")}
        add(dr.body_com_offset, "body_names", body, operation="abs", ranges=axes)
    for joint, ends in _each(own, "sensor_offset"):
        add(dr.encoder_bias, "joint_names", joint, bias_range=ends)
    if any(_each(own, "kp")):
        add(dr.pd_gains, "", "", operation="scale", kp_range=scales("kp"), kd_range=scales("kd"))
    if grip := own.get("contact_friction"):
        add(dr.geom_friction, "", "", operation="abs", ranges=grip, shared_random=True)
    return {f"calibrated_{i}": term for i, term in enumerate(terms)}


def playground_randomizer(mj_model: Any, stage: str = "wide") -> Callable[..., tuple[Any, Any]]:
    """A ``domain_randomize(model, rng)`` for the MJX copy of ``mj_model``."""
    import jax

    own = ranges(stage)
    # For each number that is drawn: its range, and the field, index and factor of each use.
    draws: list[tuple[Range, list[tuple[str, Any, float]]]] = []
    for body, ends in _each(own, "mass"):
        draws.append((ends, [("body_mass", mj_model.body(body).id, 1)]))
    for i, axis in enumerate("xyz"):
        for body, ends in _each(own, f"com_{axis}"):
            draws.append((ends, [("body_ipos", (mj_model.body(body).id, i), 1)]))
    for quantity, field in (
        ("friction", "frictionloss"),
        ("damping", "damping"),
        ("armature", "armature"),
    ):
        for joint, ends in _each(own, quantity):
            draws.append((ends, [(f"dof_{field}", int(mj_model.joint(joint).dofadr[0]), 1)]))
    for a, (gain, bias) in enumerate(
        zip(mj_model.actuator_gainprm, mj_model.actuator_biasprm, strict=True)
    ):
        if mj_model.actuator_trntype[a] == 0 and bias[1] < 0:
            joint, per = (
                mj_model.joint(mj_model.actuator_trnid[a, 0]).name,
                mj_model.actuator_gear[a, 0] ** -2,
            )
            stiff = [
                ("actuator_gainprm", (a, 0), -per * gain[0] / bias[1]),
                ("actuator_biasprm", (a, 1), -per),
            ]
            for quantity, uses in (("kp", stiff), ("kd", [("actuator_biasprm", (a, 2), -per)])):
                if f"{joint}/{quantity}" in own:
                    draws.append((own[f"{joint}/{quantity}"], uses))
    if grip := own.get("contact_friction"):
        draws.append((grip, [("geom_friction", (slice(None), 0), 1)]))
    low, high = jax.numpy.array([ends for ends, _ in draws]).reshape(-1, 2).T

    def domain_randomize(model: Any, rng: Any) -> tuple[Any, Any]:
        def one(key: Any) -> dict[str, Any]:
            fields: dict[str, Any] = {}
            values = jax.random.uniform(key, low.shape, minval=low, maxval=high)
            for value, (_, uses) in zip(values, draws, strict=True):
                for field, index, factor in uses:
                    fields[field] = (
                        fields.get(field, getattr(model, field)).at[index].set(factor * value)
                    )
            return fields

        drawn = jax.vmap(one)(rng)
        axes = jax.tree_util.tree_map(lambda _: None, model).tree_replace(dict.fromkeys(drawn, 0))
        return model.tree_replace(drawn), axes

    return domain_randomize
