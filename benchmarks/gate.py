"""The release gate on trials with a known truth, and its time and memory on a long history.

Usage: PYTHONPATH=test python -m benchmarks.gate [--only verdicts year scale] [--runs 200]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import limit_blas_to_one_thread, markdown_table
from gap_monitor.tools.parallel import available_cores, parallel_map
from gap_monitor.tools.report.build import build_report
from gap_monitor.tools.report.evidence import read_evidence
from rigs import releases, years

#: The rates of the incumbent and the candidate, the most episodes each, the units and the layout.
SCENARIOS = [
    (0.7, 0.65, 300, 1, "in turn"),
    (0.7, 0.65, 300, 3, "in turn"),
    (0.7, 0.65, 300, 10, "at random"),
    (0.7, 0.65, 300, 4, "apart"),
    (0.94, 0.47, 40, 1, "in turn"),
    (0.94, 0.47, 40, 5, "in turn"),
    (0.94, 0.47, 40, 5, "at random"),
    (0.47, 0.94, 100, 3, "in turn"),
    (0.6, 0.85, 300, 5, "in turn"),
]


def verdict_row(scenario, runs):
    old, new, each, units, layout = scenario
    rng = np.random.default_rng(100)
    verdicts, counts = zip(
        *(
            releases.first_decision(releases.trials(rng, old, new, each, units, 0.1, layout))
            for _ in range(runs)
        ),
        strict=True,
    )
    shares = [f"{verdicts.count(verdict) / runs:.1%}" for verdict in ("pass", "fail")]
    return [*scenario, *shares, f"{np.median(counts):.0f}"]


def measure_verdicts(options):
    rows = parallel_map(lambda each: verdict_row(each, options.runs), SCENARIOS, available_cores())
    header = ["Old", "New", "At most", "Units", "Layout", "Pass", "Fail", "Median episodes each"]
    return markdown_table(header, rows)


def year_row(seed):
    with tempfile.TemporaryDirectory() as name:
        crossing = years.write_year(Path(name), seed)
        early = read_evidence([Path(name)], years.until(crossing - 30))
        reports = [build_report(each) for each in (early, read_evidence([Path(name)]))]
    named = [part for part in reports[0].wear if (part.robot_id, part.name) == years.WEARING]
    others = {(p.robot_id, p.name) for report in reports for p in report.wear} - {years.WEARING}
    drifts = [unit.drift for report in reports for unit in report.metrics["error"].units.values()]
    holds = named and named[0].earliest <= years.date_of(crossing) <= named[0].latest
    return bool(named), bool(holds), len(others), sum(bool(d and d.drifts) for d in drifts)


def measure_year(_options):
    rows = parallel_map(year_row, range(100, 120), available_cores())
    header = ["Years", "Named 30 days ahead", "Interval holds", "Other parts", "Drifts of the gap"]
    return markdown_table(header, [[len(rows), *np.sum(rows, axis=0)]])


def cost_of(*words):
    """The s and the peak MB of a command."""
    started = time.monotonic()
    command = [sys.executable, "-m", "gap_monitor", *map(str, words), "--json"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1, 3)
    return time.monotonic() - started, usage.ru_maxrss / 1024


def measure_scale(options):
    rows = []
    for cases in 0, 20:
        costs = []
        for count in options.episodes // 10, options.episodes:
            with tempfile.TemporaryDirectory() as name:
                years.write_many(Path(name), count, cases)
                gate = cost_of("gate", name, "--candidate=new", "--against=old")
                costs.append([cost_of("report", name), gate])
        for tool, (tenth, _), (seconds, size) in zip(("report", "gate"), *costs, strict=True):
            figures = f"{seconds:.0f}", f"{size:.0f}", f"{seconds / tenth:.1f}"
            rows.append([tool, cases or "numbered", *figures])
    return markdown_table(["Command", "Cases", "s", "MB", "Over a tenth"], rows)


def main():
    parts = {"verdicts": measure_verdicts, "year": measure_year, "scale": measure_scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=200, help="of each scenario")
    parser.add_argument("--episodes", type=int, default=1_000_000)
    options = parser.parse_args()
    limit_blas_to_one_thread()
    for part in options.only:
        print(parts[part](options), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
