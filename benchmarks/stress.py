"""Whether the failures that ``stress`` finds in the twin happen on the stand-in robots too.

Usage: python -m benchmarks.stress [SEED ...]
"""

import argparse

from rigs.stress_transfer import transfer_margins

ROBOTS = ("arm", "quadruped", "drone")
#: Those that a stand-in can plant with the same meaning.
CAUSES = (
    "command_delay",
    "actuator_strength",
    "actuator_lag",
    "gains",
    "joint_friction",
    "payload",
    "external_force",
    "surface_friction",
    "sensor_bias",
)


def count_failures(outcomes):
    """An outcome is None where there was no size to plant."""
    planted = [fails for fails in outcomes if fails is not None]
    return f"{sum(planted)} of {len(planted)}"


def summarize(robot, transfers):
    at_half = count_failures(transfer.fails_at_half for transfer in transfers)
    at_size = count_failures(transfer.fails_at_size for transfer in transfers)
    at_sure = count_failures(transfer.fails_at_sure for transfer in transfers)
    survived = [transfer.cause for transfer in transfers if transfer.fails_at_sure is False]
    return (
        f"{robot} fails at half: {at_half}; size: {at_size}; sure: {at_sure}. "
        f"Not at sure: {', '.join(survived) or 'none'}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[100, 101, 102], help="one unit each")
    args = parser.parse_args()
    for robot in ROBOTS:
        transfers = []
        for seed in args.seeds:
            transfers += transfer_margins(robot, seed, CAUSES)
        print(summarize(robot, transfers), flush=True)


if __name__ == "__main__":
    main()
