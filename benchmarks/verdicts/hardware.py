"""The trials on recordings of real robots. Each folder's SOURCE.md says what is true of them."""

from functools import partial

import numpy as np

from benchmarks.verdicts.planting import delay_commands, offset_encoder, scale_encoder
from benchmarks.verdicts.trials import Recorded, Run, Trial, Truth
from rigs import pendulum
from rigs.field import DATA, config_of


def logs(folder, pattern):
    return tuple(Recorded(path) for path in sorted((DATA / folder).glob(pattern)))


def runs(sources, *truths):
    return tuple(Run(source, truths) for source in sources)


def leaving_one_out(sources):
    """Each source, with its index and all the others."""
    for index, source in enumerate(sources):
        yield index, source, sources[:index] + sources[index + 1 :]


def with_offset(source, joint, offset, start):
    edit = partial(offset_encoder, joint, offset, start)
    return Run(source._replace(edit=edit), (Truth("sensor_bias", start, where=joint),))


def with_scale(source, joint, factor, start):
    edit = partial(scale_encoder, joint, factor, start)
    return Run(source._replace(edit=edit), (Truth("sensor_scale", start, where=joint),))


def with_delay(source, delay, start):
    edit = partial(delay_commands, delay, start)
    return Run(source._replace(edit=edit), (Truth("command_delay", start),))


def ur10e():
    folder = "ur10e_payload"
    free, short, medium, long = logs(folder, "healthy/*.csv")
    loaded = runs(logs(folder, "loaded/*.csv"), Truth("payload", size=2.805))
    pushed = runs(logs(folder, "pushed/*.csv"), Truth("external_force"))
    for baseline, healthy in (((short, medium), (free, long)), ((free, long), (short, medium))):
        planted = with_scale(healthy[1], "elbow_joint", 1.2, start=15)
        others = (*runs(healthy), *loaded, *pushed, planted)
        yield Trial("ur10e", DATA / folder / "config.yaml", baseline, others)


def crazyflie():
    folder = "crazyflie_damage"
    cuts = logs(folder, "cut/*.csv")
    for index, healthy, baseline in leaving_one_out(logs(folder, "healthy/*.csv")):
        cut = runs(cuts[index % 2 :: 2], Truth("actuator_strength", where="motor2"))
        yield Trial("crazyflie", DATA / folder / "config.yaml", baseline, (Run(healthy), *cut))


def nanobench():
    flights = logs("crazyflie_nanobench", "*.csv")
    for baseline, healthy in ((flights[::2], flights[1::2]), (flights[1::2], flights[::2])):
        yield Trial("nanobench", config_of("crazyflie_nanobench"), baseline, runs(healthy))


def touches_in(path):
    """The touches that the recording's authors labelled."""
    table = np.genfromtxt(path, delimiter=",", names=True, usecols=("time", "label"))
    edges = np.flatnonzero(np.diff(table["label"], prepend=0, append=0))
    times = table["time"][np.minimum(edges, len(table) - 1)] - table["time"][0]
    return tuple(Truth("external_force", *span) for span in times.reshape(-1, 2).tolist())


def panda():
    folder = "panda_touch"
    touched = logs(folder, "touched/*.csv")
    touched_names = {source.name for source in touched}
    at_rest = logs(folder, "at_rest/*.csv")
    baseline = tuple(source for source in at_rest if source.name not in touched_names)
    healthy = runs(source for source in at_rest if source.name in touched_names)
    touches = tuple(Run(source, touches_in(source.path)) for source in touched)
    yield Trial("panda", DATA / folder / "config.yaml", baseline, healthy + touches)


def piper():
    first, second = logs("piper_lerobot", "episodes_*")
    config = DATA / "piper_lerobot/config.yaml"
    yield Trial("piper", config, (first,), (Run(second),))
    planted = with_offset(first, "joint2", 0.1, start=80), with_delay(first, 0.2, start=80)
    yield Trial("piper", config, (second,), (Run(first), *planted))


def go1():
    (walk,) = logs("go1_walking", "walk.csv")
    joints = "FR_hip_joint", "FL_thigh_joint", "RR_calf_joint", "RL_thigh_joint"
    offsets = [with_offset(walk, joint, 0.1, start=15) for joint in joints]
    others = Run(walk), *offsets, with_delay(walk, 0.03, start=15)
    yield Trial("go1", DATA / "go1_walking/config.yaml", (), others)


def double_pendulum():
    pushed = tuple(
        Run(
            Recorded(pendulum.FOLDER / f"swingup_perturbed/{name}.csv"),
            tuple(Truth("external_force", *push) for push in pushes),
        )
        for name, pushes in pendulum.PUSHES.items()
    )
    for _, clean, baseline in leaving_one_out(tuple(map(Recorded, pendulum.CLEAN_RUNS))):
        yield Trial("pendulum", config_of("double_pendulum"), baseline, (Run(clean), *pushed))


def pupper():
    folder = "pupper_v3_legs"
    baseline = logs(folder, "*max_20Hz*kp_5_kd_0.25.csv")
    healthy = runs(log for log in logs(folder, "*kp_5_kd_0.25.csv") if log not in baseline)
    gains = tuple(
        Run(source, (Truth("gains", size=kp / 5),))
        for kp in (2.5, 7.5)
        for source in logs(folder, f"*kp_{kp}_*")
    )
    yield Trial("pupper", config_of(folder), baseline, healthy + gains, standing=("command_delay",))


def so101():
    chirp, eight, hold, oscillation, waypoints = logs("so101_arm", "*_*")
    planted = with_offset(eight, "elbow_flex", 0.1, start=20), with_delay(eight, 0.06, start=20)
    others = *runs((eight, hold, oscillation)), *planted
    yield Trial("so101", config_of("so101_arm"), (chirp, waypoints), others)


def neato():
    config = config_of("neato_rosbag2")
    for _, bag, baseline in leaving_one_out(logs("neato_rosbag2", "*[-_]*")):
        yield Trial("neato", config, baseline, (Run(bag),), standing=("command_delay",))


#: By robot, the function that yields its trials.
HARDWARE = {
    "ur10e": ur10e,
    "crazyflie": crazyflie,
    "nanobench": nanobench,
    "panda": panda,
    "piper": piper,
    "go1": go1,
    "pendulum": double_pendulum,
    "pupper": pupper,
    "so101": so101,
    "neato": neato,
}
