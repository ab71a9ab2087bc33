"""Trials needed to find the worst of ten cases: the report's scheduler against an even split.

Both start with two trials of each case, and go on in rounds of ten. A strategy has found the worst
case once it names it in 90% of the seeded panels.

Usage: python -m benchmarks.schedule [PANELS] [SEED]
"""

import argparse

from rigs.panels import METRIC_KINDS, compare_with_even_split


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panels", nargs="?", type=int, default=1000)
    parser.add_argument("seed", nargs="?", type=int, default=100)
    args = parser.parse_args()
    for kind in METRIC_KINDS:
        scheduled, evenly = compare_with_even_split(kind, args.panels, args.seed)
        print(f"{kind}: {scheduled} trials against {evenly}, {1 - scheduled / evenly:.0%} fewer")


if __name__ == "__main__":
    main()
