"""The ranges in ranges.yaml, in the forms that three trainers take. ``fit`` copies this file.

    Isaac Lab           for name, term in isaac_lab_events().items():
                            setattr(env_cfg.events, name, term)
    mjlab               env_cfg.events.update(mjlab_events())
    MuJoCo Playground   randomization_fn=playground_randomizer(env.mj_model)

Each takes a stage: narrow, medium or wide, and is for the trainer's own model, as it was before the
fit. Delay is set on the trainer's actuators, from ``delay_steps``. Read whatever else has no term
here with ``ranges``: rotors, drives, inertias, effort limits, backlash, contact stiffness and
sensor offsets. Pass a simulated LiDAR or depth camera through ``measured_ranges``.

It needs only NumPy, PyYAML and the trainer, and nothing of gap_monitor.
"""

import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

#: The low and the high end of a parameter's range.
Range = tuple[float, float]


def _read(section: str) -> Any:
    """A section of the ranges.yaml beside this file."""
    return yaml.safe_load(Path(__file__).with_name("ranges.yaml").read_text("utf-8"))[section]


def stage_at(progress: float) -> str:
    """The curriculum's stage once this share of training, from 0 to 1, is done."""
    begun = [entry for entry in _read("curriculum") if entry["from"] <= progress]
    return str(begun[-1]["stage"])


def ranges(stage: str = "wide", relative_to: str = "") -> dict[str, Range]:
    """The range of each parameter at a curriculum stage, by parameter name.

    ``relative_to`` may be ``"before"`` or ``"centre"``, to subtract the parameter's value before or
    after the fit from both ends.
    """
    by_name = {}
    for name, entry in _read("parameters").items():
        low, high = entry[stage]
        origin = entry.get(relative_to, 0)
        by_name[name] = (low - origin, high - origin)
    return by_name


def _by_part(by_name: dict[str, Range], quantity: str) -> dict[str, Range]:
    """The ranges of one quantity, by the joint or the body that has it."""
    return {
        name.rpartition("/")[0]: ends
        for name, ends in by_name.items()
        if name.endswith(f"/{quantity}")
    }


def delay_steps(timestep: float, stage: str = "wide") -> tuple[int, int]:
    """The fewest and the most physics steps of delay, with the motors' mean lag counted in."""
    by_name = ranges(stage)
    lags = [
        (low + high) / 2
        for part, (low, high) in _by_part(by_name, "lag").items()
        if part not in ("rotors", "drive")
    ]
    mean_lag = sum(lags) / len(lags) if lags else 0.0
    low, high = by_name["command_delay"]
    return math.floor((low + mean_lag) / timestep), math.ceil((high + mean_lag) / timestep)


def measured_ranges(topic: str, exact: Any, rng: np.random.Generator) -> Any:
    """Add the bias and noise of the sensor on ``topic`` to the simulated ranges ``exact``, in m.

    Rays that the sensor would drop become inf.
    """
    bias = np.interp(exact, *_flaw_curve(topic, "bias"))
    sigma = np.interp(exact, *_flaw_curve(topic, "noise"))
    dropout = np.interp(exact, *_flaw_curve(topic, "dropout"))
    noisy = exact + bias + sigma * rng.standard_normal(np.shape(exact))
    return np.where(rng.random(np.shape(exact)) < dropout, np.inf, noisy)


@cache
def _flaw_curve(topic: str, flaw: str) -> tuple[list[float], list[float]]:
    """Distances in m, and the size of ``flaw`` at each. A flaw that was not measured is zero."""
    bands = [band for band in _read("sensors")[topic]["by_range"] if flaw in band]
    if not bands:
        return [0.0], [0.0]
    return [band["range"] for band in bands], [band[flaw] for band in bands]


def isaac_lab_events(stage: str = "wide", asset: str = "robot") -> dict[str, object]:
    """Isaac Lab event terms. They need Isaac Sim 5 or later, where joint friction is an effort."""
    from isaaclab.envs import mdp
    from isaaclab.managers import EventTermCfg, SceneEntityCfg

    by_name = ranges(stage)
    shifts = ranges(stage, relative_to="before")
    terms: dict[str, object] = {}

    def add(function: Any, selection: dict[str, list[str]], **params: Any) -> None:
        params = {"asset_cfg": SceneEntityCfg(asset, **selection), **params}
        term = EventTermCfg(func=function, mode="startup", params=params)
        terms[f"calibrated_{len(terms)}"] = term

    for quantity, function, selector, argument in (
        ("mass", mdp.randomize_rigid_body_mass, "body_names", "mass"),
        ("armature", mdp.randomize_joint_parameters, "joint_names", "armature"),
        ("kp", mdp.randomize_actuator_gains, "joint_names", "stiffness"),
        ("kd", mdp.randomize_actuator_gains, "joint_names", "damping"),
    ):
        for part, ends in _by_part(by_name, quantity).items():
            distribution = {f"{argument}_distribution_params": ends}
            add(function, {selector: [re.escape(part)]}, operation="abs", **distribution)
    for joint, ends in _joint_strengths(by_name).items():
        add(
            mdp.randomize_actuator_gains,
            {"joint_names": [re.escape(joint)]},
            operation="scale",
            stiffness_distribution_params=ends,
            damping_distribution_params=ends,
        )
    for joint, dry in _by_part(by_name, "friction").items():
        viscous = by_name.get(f"{joint}/damping")
        add(_isaac_lab_friction, {"joint_names": [re.escape(joint)]}, dry=dry, viscous=viscous)
    for body in _by_part(by_name, "com_x"):
        axes = {axis: shifts[f"{body}/com_{axis}"] for axis in "xyz"}
        add(mdp.randomize_rigid_body_com, {"body_names": [re.escape(body)]}, com_range=axes)
    if friction := by_name.get("contact_friction"):
        add(
            mdp.randomize_rigid_body_material,
            {},
            restitution_range=(0.0, 0.0),
            num_buckets=64,
            static_friction_range=friction,
            dynamic_friction_range=friction,
        )
    return terms


def _isaac_lab_friction(
    env: Any, env_ids: Any, asset_cfg: Any, dry: Range, viscous: Range | None
) -> None:
    """Draw one joint's friction. Isaac Lab's own term takes both kinds from one range."""
    import torch

    asset = env.scene[asset_cfg.name]
    if env_ids is None:
        env_ids = torch.arange(env.scene.num_envs, device=asset.device)

    def draw(ends: Range) -> Any:
        return torch.empty(len(env_ids), 1, device=asset.device).uniform_(*ends)

    name = "write_joint_friction_coefficient_to_sim"
    write = getattr(asset, f"{name}_index", None) or getattr(asset, name)  # Isaac Lab 3, or 2.
    effort = draw(dry)
    write(
        joint_friction_coeff=effort,
        joint_dynamic_friction_coeff=effort,
        joint_viscous_friction_coeff=draw(viscous) if viscous else None,
        joint_ids=asset_cfg.joint_ids,
        env_ids=env_ids,
    )


def mjlab_events(stage: str = "wide", asset: str = "robot") -> dict[str, object]:
    """mjlab event terms."""
    from mjlab.envs.mdp import dr
    from mjlab.managers.event_manager import EventTermCfg, requires_model_fields
    from mjlab.managers.scene_entity_config import SceneEntityCfg

    by_name = ranges(stage)
    terms: dict[str, object] = {}

    def add(function: Any, selection: dict[str, tuple[str]], **params: Any) -> None:
        params = {"asset_cfg": SceneEntityCfg(asset, **selection), **params}
        term = EventTermCfg(func=function, mode="startup", params=params)
        terms[f"calibrated_{len(terms)}"] = term

    for quantity, function, selector in (
        ("mass", dr.body_mass, "body_names"),
        ("friction", dr.joint_friction, "joint_names"),
        ("damping", dr.joint_damping, "joint_names"),
        ("armature", dr.joint_armature, "joint_names"),
    ):
        for part, ends in _by_part(by_name, quantity).items():
            add(function, {selector: (re.escape(part),)}, operation="abs", ranges=ends)
    for body in _by_part(by_name, "com_x"):
        axes = {i: by_name[f"{body}/com_{axis}"] for i, axis in enumerate("xyz")}
        add(dr.body_com_offset, {"body_names": (re.escape(body),)}, operation="abs", ranges=axes)
    # mjlab's bias shifts the servo's target along with the reading, as a wrong zero does.
    for joint, ends in _by_part(by_name, "zero_offset").items():
        add(dr.encoder_bias, {"joint_names": (re.escape(joint),)}, bias_range=ends)
    add(requires_model_fields(*dr.pd_gains.model_fields)(_mjlab_gains), {}, stage=stage)
    if friction := by_name.get("contact_friction"):
        add(dr.geom_friction, {}, operation="abs", ranges=friction, shared_random=True)
    return terms


def _mjlab_gains(env: Any, env_ids: Any, asset_cfg: Any, stage: str) -> None:
    """Draw each servo's gains. mjlab sets a group of joints at once, with a range for each."""
    from mjlab.envs.mdp import dr
    from mjlab.managers.scene_entity_config import SceneEntityCfg

    by_name = ranges(stage)
    kp, kd, strengths = _by_part(by_name, "kp"), _by_part(by_name, "kd"), _joint_strengths(by_name)
    for index, group in enumerate(env.scene[asset_cfg.name].actuators):
        joints, selected = group.target_names, SceneEntityCfg(asset_cfg.name, actuator_ids=[index])
        if any(joint in kp for joint in joints):
            if missing := [joint for joint in joints if joint not in kp or joint not in kd]:
                raise ValueError(f"ranges.yaml needs a kp and a kd for {missing[0]} too")
            operation, kps, kds = "abs", [kp[j] for j in joints], [kd[j] for j in joints]
        elif any(joint in strengths for joint in joints):
            operation = "scale"
            kps = kds = [strengths.get(joint, (1.0, 1.0)) for joint in joints]
        else:
            continue
        kp_range, kd_range = (tuple(zip(*ends, strict=True)) for ends in (kps, kds))
        dr.pd_gains(env, env_ids, kp_range, kd_range, selected, operation=operation)


def _joint_strengths(by_name: dict[str, Range]) -> dict[str, Range]:
    """The factor on the gains of each servo that gets its gains with its commands."""
    joints = _by_part(by_name, "friction").keys() | _by_part(by_name, "lag").keys()
    return {part: ends for part, ends in _by_part(by_name, "strength").items() if part in joints}


class _Target(NamedTuple):
    """An entry of a model that is set to a drawn number times ``factor``."""

    field: str
    at: Any  # An index into that field.
    factor: float = 1


class _Draw(NamedTuple):
    """A number that is drawn uniformly for each environment."""

    ends: Range
    targets: list[_Target]


def playground_randomizer(mj_model: Any, stage: str = "wide") -> Callable[..., tuple[Any, Any]]:
    """A ``domain_randomize(model, rng)`` for the MJX copy of ``mj_model``."""
    import jax

    by_name = ranges(stage)
    draws = _passive_draws(mj_model, by_name) + _gain_draws(mj_model, by_name)
    if friction := by_name.get("contact_friction"):
        # A contact pair has a friction of its own, for each of two directions.
        of_pairs = _Target("pair_friction", np.s_[:, :2])
        draws.append(_Draw(friction, [_Target("geom_friction", np.s_[:, 0]), of_pairs]))
    lows, highs = jax.numpy.array([draw.ends for draw in draws]).reshape(-1, 2).T

    def domain_randomize(model: Any, rng: Any) -> tuple[Any, Any]:
        def draw_fields(key: Any) -> dict[str, jax.Array]:
            fields: dict[str, jax.Array] = {}
            values = jax.random.uniform(key, lows.shape, minval=lows, maxval=highs)
            for value, draw in zip(values, draws, strict=True):
                for field, index, factor in draw.targets:
                    array = fields.get(field, getattr(model, field))
                    fields[field] = array.at[index].set(factor * value)
            return fields

        drawn = jax.vmap(draw_fields)(rng)
        axes = jax.tree_util.tree_map(lambda _: None, model).tree_replace(dict.fromkeys(drawn, 0))
        return model.tree_replace(drawn), axes

    return domain_randomize


def _passive_draws(mj_model: Any, by_name: dict[str, Range]) -> list[_Draw]:
    """The draws for each body's mass and centre of mass, and each joint's passive dynamics."""
    draws = []
    for body, ends in _by_part(by_name, "mass").items():
        draws.append(_Draw(ends, [_Target("body_mass", mj_model.body(body).id)]))
    for i, axis in enumerate("xyz"):
        for body, ends in _by_part(by_name, f"com_{axis}").items():
            draws.append(_Draw(ends, [_Target("body_ipos", (mj_model.body(body).id, i))]))
    fields = {"friction": "dof_frictionloss", "damping": "dof_damping", "armature": "dof_armature"}
    for quantity, field in fields.items():
        for joint, ends in _by_part(by_name, quantity).items():
            draws.append(_Draw(ends, [_Target(field, int(mj_model.joint(joint).dofadr[0]))]))
    return draws


def _gain_draws(mj_model: Any, by_name: dict[str, Range]) -> list[_Draw]:
    """The draws for ``kp`` and ``kd``, or for the strength, of each position servo.

    A gain at the joint is the actuator's gain times its gear ratio squared.
    """
    draws = []
    for actuator, bias in enumerate(mj_model.actuator_biasprm):
        drives_joint = mj_model.actuator_trntype[actuator] == 0
        if not (drives_joint and bias[1] < 0):
            continue
        joint = mj_model.joint(mj_model.actuator_trnid[actuator, 0]).name
        to_bias = -(mj_model.actuator_gear[mj_model.actuator_outadr[actuator], 0] ** -2)
        to_gain = to_bias * mj_model.actuator_gainprm[actuator, 0] / bias[1]
        if ends := by_name.get(f"{joint}/kp"):
            gain = _Target("actuator_gainprm", (actuator, 0), to_gain)
            draws.append(_Draw(ends, [gain, _Target("actuator_biasprm", (actuator, 1), to_bias)]))
        if ends := by_name.get(f"{joint}/kd"):
            draws.append(_Draw(ends, [_Target("actuator_biasprm", (actuator, 2), to_bias)]))
        if ends := by_name.get(f"{joint}/strength"):
            gain = _Target(
                "actuator_gainprm", (actuator, 0), mj_model.actuator_gainprm[actuator, 0]
            )
            biases = [_Target("actuator_biasprm", (actuator, i), bias[i]) for i in (1, 2)]
            draws.append(_Draw(ends, [gain, *biases]))
    return draws
