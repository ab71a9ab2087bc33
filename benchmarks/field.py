"""The twin's error on public recordings, beside that of an open-loop replay of the same model.

Usage: python -m benchmarks.field [ROBOT ...]
"""

import sys
import tempfile

import gap_monitor
from gap_monitor.cli.main import main as run_command
from rigs.field import CASES, DATA, config_of, pooled_rms, replay_case, replay_go1_walk


def describe_alerts(result):
    return [
        f"{alert['kind']} {alert['cause']} {alert['where']} {alert['estimate'] or 0:.3g}"
        for alert in result["alerts"]
    ]


def print_case(case):
    result, figures = replay_case(case), []
    for text, reference in case.reference_errors.items():
        error, hold = pooled_rms(result, text), pooled_rms(result, text, "hold_rms")
        figures.append(
            f"{text.strip('/')} {error:.3g} ({error / reference:.2f} of {reference:g}; "
            f"hold {hold:.3g})"
        )
    title = f"{case.log[:40]}, delay {case.command_delay:g}"
    print(f"{title}: {', '.join(figures)}; {describe_alerts(result)}")


def print_pupper_at_other_gains():
    """Pupper's sweeps at kp 2.5 and 7.5, against the config and a baseline at kp 5."""
    config, folder = config_of("pupper_v3_legs"), DATA / "pupper_v3_legs"
    with tempfile.TemporaryDirectory() as scratch:
        baseline, healthy = f"{scratch}/baseline.json", sorted(folder.glob("*kp_5_kd_0.25.csv"))
        run_command(["baseline", str(config), *map(str, healthy), "-o", baseline])
        for log in sorted(folder.glob("*kp_?.5_*.csv")):
            print(log.stem, describe_alerts(gap_monitor.replay(config, log, baseline=baseline)))


def print_go1():
    result = replay_go1_walk()
    error = pooled_rms(result, "joint/velocity")
    hold = pooled_rms(result, "joint/velocity", "hold_rms")
    print(f"Go1 joint velocity: {error:.3g}, {error / hold:.3f} of hold ({hold:.3g})")


def main(robots):
    for case in CASES:
        if case.robot in robots or not robots:
            print_case(case)
    if "pupper_v3_legs" in robots or not robots:
        print_pupper_at_other_gains()
    if "policy_go1" in robots or not robots:
        print_go1()


if __name__ == "__main__":
    main(sys.argv[1:])
