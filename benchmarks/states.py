"""The share of the time in each state, on every public recording of a healthy robot.

Each log is replayed with no baseline file, so the monitor learns from its first seconds. The
diagnosis is left out: a standing gap's alert would make the state ``gap``, and so hide ``limited``.

Usage: python -m benchmarks.states [--each] [FOLDER ...]
"""

import argparse
from collections import Counter

import gap_monitor
from benchmarks.common import limit_blas_to_one_thread, markdown_row, markdown_table
from gap_monitor.diagnosis import jobs
from rigs.field import DATA, config_of
from rigs.verdicts import seconds_in

#: Each robot's folder, the pattern of its healthy logs, and its config.
HEALTHY_LOGS = [
    ("so101_arm", "*_*", config_of("so101_arm")),
    ("pupper_v3_legs", "*kp_5_kd_0.25.csv", config_of("pupper_v3_legs")),
    ("neato_rosbag2", "*[-_]*", config_of("neato_rosbag2")),
    ("crazyflie_nanobench", "*.csv", config_of("crazyflie_nanobench")),
    ("crazyflie_damage", "healthy/*.csv", DATA / "crazyflie_damage/config.yaml"),
    ("double_pendulum", "swingup/*.csv", config_of("double_pendulum")),
    ("go1_walking", "walk.csv", DATA / "go1_walking/config.yaml"),
    ("go2_collapse", "trot.csv", DATA / "go2_collapse/config.yaml"),
    ("go2_collapse", "no_imu.csv", DATA / "go2_collapse/no_imu.yaml"),
    ("panda_touch", "at_rest/*.csv", DATA / "panda_touch/config.yaml"),
    ("piper_lerobot", "episodes_*", DATA / "piper_lerobot/config.yaml"),
    ("ur10e_payload", "healthy/*.csv", DATA / "ur10e_payload/config.yaml"),
    ("go1_second_engine", "flat.mcap", DATA / "go1_second_engine/config.yaml"),
    ("policy_go1", "walk_simulated.csv", config_of("policy_go1")),
]
STATES = ("learning", "healthy", "limited", "gap")


def row_of(title, results):
    """The logs' seconds, each state's share of them, and the longest blind spot."""
    seconds = sum(result["states"][-1]["end"] for result in results)
    shares = [sum(seconds_in(result, state) for result in results) / seconds for state in STATES]
    reasons = Counter()
    for spot in (spot for result in results for spot in result["blind_spots"]):
        if "no baseline" not in spot["why"]:
            reasons[spot["why"]] += spot["seconds"]
    longest = [why for why, blind in reasons.most_common(1) if blind > 0.02 * seconds]
    return [title, f"{seconds:.0f}", *(f"{share:.0%}" for share in shares), "".join(longest)]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.states", description=__doc__)
    parser.add_argument("folders", nargs="*", help="default: all")
    parser.add_argument("--each", action="store_true", help="print every log, with its alerts")
    args = parser.parse_args()
    limit_blas_to_one_thread()
    jobs.find_standing_gaps = jobs.explain_change = lambda *_, **__: []
    rows = []
    for folder, pattern, config in HEALTHY_LOGS:
        if args.folders and folder not in args.folders:
            continue
        results = []
        for log in sorted((DATA / folder).glob(pattern)):
            results.append(gap_monitor.replay(config, log))
            if args.each:
                alerts = [f"{a['cause']} at {a['start']:.1f}" for a in results[-1]["alerts"]]
                print(
                    markdown_row([*row_of(log.name, results[-1:]), ", ".join(alerts)]), flush=True
                )
        rows.append(row_of(f"`{folder}/{pattern}`", results))
    print(markdown_table(["Logs", "Seconds", *STATES, "Longest blind spot"], rows))


if __name__ == "__main__":
    main()
