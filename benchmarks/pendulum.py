"""Detection on real hardware: each choice of two clean pendulum runs as the baseline.

Usage: python -m benchmarks.pendulum [KEY=VALUE ...]
"""

import sys

from rigs.pendulum import CLEAN_RUNS, PUSHES, score_pendulum


def main(overrides):
    pushes = sum(map(len, PUSHES.values()))
    for left_out in CLEAN_RUNS:
        score = score_pendulum(left_out, overrides)
        ratios = ", ".join(f"{name} {ratio:.2f}" for name, ratio in score.error_ratios.items())
        print(
            f"{left_out.stem} left out: error / hold: {ratios}; "
            f"{score.alerts_on_clean_run} alerts on it; {score.pushes_caught} of {pushes} pushes; "
            f"{score.alerts_between_pushes} other alerts in pushed runs"
        )


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
