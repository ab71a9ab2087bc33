"""A Go1 fit's ``randomize.py`` in a real trainer on the CPU, with the drawn values read back.

Usage: python benchmarks/trainers.py mjlab|playground FIT
Run it in the trainer's own environment. It needs nothing of gap_monitor.
"""

import runpy
import sys
from pathlib import Path

import numpy as np

ENVIRONMENTS = 8
STEPS = 3


def drawn_values(model, field, prefix=""):
    """By parameter, its value in each environment. ``field`` gives a batched field of the model."""
    values = {}
    for actuator in range(model.nu):
        joint = model.joint(model.actuator_trnid[actuator, 0])
        name, dof = joint.name.removeprefix(prefix), joint.dofadr[0]
        values[f"{name}/kp"] = field("actuator_gainprm")[:, actuator, 0]
        values[f"{name}/kd"] = -field("actuator_biasprm")[:, actuator, 2]
        values[f"{name}/friction"] = field("dof_frictionloss")[:, dof]
        values[f"{name}/damping"] = field("dof_damping")[:, dof]
        values[f"{name}/armature"] = field("dof_armature")[:, dof]
    for body in np.flatnonzero(model.body_mass):
        name = model.body(body).name.removeprefix(prefix)
        values[f"{name}/mass"] = field("body_mass")[:, body]
        for index, axis in enumerate("xyz"):
            values[f"{name}/com_{axis}"] = field("body_ipos")[:, body, index]
    return values


def in_mjlab(randomize):
    import mjlab.tasks  # noqa: F401
    import torch
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.tasks.registry import load_env_cfg

    config = load_env_cfg("Mjlab-Velocity-Flat-Unitree-Go1")
    config.scene.num_envs = ENVIRONMENTS
    config.events.update(randomize["mjlab_events"]())
    env = ManagerBasedRlEnv(config, device="cpu")
    env.reset()
    for _ in range(STEPS):
        _, reward, *_ = env.step(torch.zeros(env.action_space.shape))

    model, robot = env.sim.mj_model, env.scene["robot"]
    values = drawn_values(model, lambda name: getattr(env.sim.model, name)[:].numpy(), "robot/")
    for name, bias in zip(robot.joint_names, robot.data.encoder_bias.T, strict=True):
        values[f"{name}/zero_offset"] = bias.numpy()
    foot = model.geom("robot/FR_foot_collision").id
    values["contact_friction"] = env.sim.model.geom_friction[:, foot, 0].numpy()
    return values, reward.numpy()


def in_playground(randomize):
    import jax
    from mujoco_playground import registry, wrapper

    env = registry.load("Go1JoystickFlatTerrain", config_overrides={"impl": "jax"})
    keys = jax.random.split(jax.random.key(0), ENVIRONMENTS)
    randomizer = randomize["playground_randomizer"](env.mj_model)
    batch = wrapper.BraxDomainRandomizationVmapWrapper(env, lambda model: randomizer(model, keys))
    state, step = jax.jit(batch.reset)(keys), jax.jit(batch.step)
    for _ in range(STEPS):
        state = step(state, np.zeros((ENVIRONMENTS, env.action_size), np.float32))

    def field(name):
        return np.asarray(getattr(batch._mjx_model_v, name))

    values = drawn_values(env.mj_model, field)
    values["contact_friction"] = field("geom_friction")[:, env.mj_model.geom("floor").id, 0]
    return values, np.asarray(state.reward)


def main(trainer, fit):
    randomize = runpy.run_path(str(Path(fit, "randomize.py")))
    values, reward = {"mjlab": in_mjlab, "playground": in_playground}[trainer](randomize)
    ranges = randomize["ranges"]()
    wrong = []
    for name, drawn in values.items():
        low, high = ranges[name]
        if (
            drawn.min() < low - 1e-6
            or drawn.max() > high + 1e-6
            or (low < high and not np.ptp(drawn))
        ):
            wrong.append(name)
    print(f"{trainer}: {len(values) - len(wrong)} of {len(values)} values vary within their ranges")
    print(f"The others: {wrong}. The rewards after {STEPS} steps: {reward.round(4)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
