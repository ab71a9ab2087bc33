"""The release gate on trials with a known truth, and its time and memory on a long history.

Usage: PYTHONPATH=test python -m benchmarks.gate [--only verdicts year routines scale] [--runs 200]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import limit_blas_to_one_thread, markdown_table
from gap_monitor.tools.parallel import available_cores, parallel_map
from gap_monitor.tools.report.build import build_report
from gap_monitor.tools.report.evidence import Evidence, read_evidence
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
#: The arguments of ``years.fleet_year``.
ROUTINES = [
    {},
    {"every": 30},
    {"every": 14, "change": "policy"},
    {"every": 7},
    {"swap": "hip"},
    {"season": 0.1},
]
#: How to write a long history into a folder.
HISTORIES = {
    "3.6 kB records, numbered": partial(years.write_many, cases=0),
    "3.6 kB records, 20 cases": partial(years.write_many, cases=20),
    "13 kB records, 20 cases": partial(years.write_many, cases=20, parameters=70),
    "CSV, 50 cases": years.write_table,
}


def verdict_row(scenario, runs, seed):
    old, new, each, units, layout = scenario
    rng = np.random.default_rng(seed)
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
    row = partial(verdict_row, runs=options.runs, seed=options.seed)
    rows = parallel_map(row, SCENARIOS, available_cores())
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


def measure_year(options):
    rows = parallel_map(year_row, range(options.seed, options.seed + 20), available_cores())
    header = ["Years", "Named 30 days ahead", "Interval holds", "Other parts", "Drifts of the gap"]
    return markdown_table(header, [[len(rows), *np.sum(rows, axis=0)]])


def routine_row(routine, seeds):
    """Reports 150, 90 and 30 days before the knee's crossing."""
    named = holds = parts = false = 0
    for seed in seeds:
        episodes, marks, crossing = years.fleet_year(seed, **routine)
        for ahead in 150, 90, 30:
            so_far = [each for day, each in episodes if day < crossing - ahead]
            wear = build_report(Evidence.from_episodes(so_far, marks)).wear
            right = [part for part in wear if part.robot_id == "unit0"]
            named += bool(right) and ahead == 30
            holds += sum(p.earliest <= years.date_of(crossing) <= p.latest for p in right)
            parts, false = parts + len(right), false + len(wear) - len(right)
    return [routine, f"{named}/{len(seeds)}", f"{holds}/{parts}", false]


def measure_routines(options):
    row = partial(routine_row, seeds=range(options.seed, options.seed + 20))
    rows = parallel_map(row, ROUTINES, available_cores())
    return markdown_table(["Routine", "Named 30 days ahead", "Interval holds", "Other parts"], rows)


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
    for history, write in HISTORIES.items():
        costs = []
        for count in options.episodes // 10, options.episodes:
            with tempfile.TemporaryDirectory() as name:
                write(Path(name), count)
                (file,) = Path(name).iterdir()
                gate = cost_of("gate", file, "--candidate=new", "--against=old")
                costs.append([cost_of("report", file), gate])
        for tool, (tenth, _), (seconds, size) in zip(("report", "gate"), *costs, strict=True):
            rows.append([tool, history, f"{seconds:.0f}", f"{size:.0f}", f"{seconds / tenth:.1f}"])
    return markdown_table(["Command", "History", "s", "MB", "Over a tenth"], rows)


def main():
    parts = {
        "verdicts": measure_verdicts,
        "year": measure_year,
        "routines": measure_routines,
        "scale": measure_scale,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=200, help="of each scenario")
    parser.add_argument("--seed", type=int, default=500)
    parser.add_argument("--episodes", type=int, default=1_000_000)
    options = parser.parse_args()
    limit_blas_to_one_thread()
    for part in options.only:
        print(parts[part](options), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
