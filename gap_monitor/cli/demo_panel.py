"""``demo panel``: runs the same ten cases on arms that are ever heavier than their model."""

import json
from argparse import Namespace
from pathlib import Path

from gap_monitor.cli.commands.report import print_report
from gap_monitor.cli.demo_fault import log_of
from gap_monitor.cli.demo_folder import output_folder
from gap_monitor.cli.loading import read
from gap_monitor.cli.printing import print_json, say, table
from gap_monitor.demo.bench_arm import CASE_TIME, CASE_TOPIC, BenchArm
from gap_monitor.demo.robots import robot_named
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.batch import PAGE, replay_logs
from gap_monitor.tools.report.build import build_report
from gap_monitor.tools.report.evidence import Evidence
from gap_monitor.tools.report.results import Report
from gap_monitor.tools.report.wording import format_number
from gap_monitor.utils.errors import InputError

#: The percentage by which each arm's links are heavier than the model's.
MASS_ERRORS = (0, 5, 40)
#: The metric by which cases are ranked.
RANKING_METRIC = "final_error"
#: The metrics whose mean gaps are printed.
METRICS = ("success", "energy", "peak_effort", RANKING_METRIC)

_EPISODES_SECTION = {
    "panel": "arm/panel.yaml",
    "topic": CASE_TOPIC,
    "duration": CASE_TIME,
    "success": ["distance(*/position, goal) < 0.05"],
}


def run_panel_demo(args: Namespace) -> None:
    if args.fault or args.seconds or args.fault_at is not None:
        raise InputError("demo panel takes no --fault, --fault-at or --seconds")
    out = output_folder(args.out)
    reports = {mass_error: _run_arm(mass_error, args, out) for mass_error in MASS_ERRORS}
    if args.json:
        by_name = {
            _arm_name(mass_error): report.to_json() for mass_error, report in reports.items()
        }
        print_json({"reports": by_name, "out": str(out)})
        return
    heaviest = max(MASS_ERRORS)
    print(f"The arm with {heaviest}% more mass. ", end="")
    print_report(reports[heaviest], RANKING_METRIC)
    print("\n".join(["", "Mean gaps over the cases", *_comparison_table(reports)]))
    print(f"\nRecords, replays and {PAGE} of each arm: {out}")


def _arm_name(mass_error: int) -> str:
    return f"mass_error_{mass_error}"


def _run_arm(mass_error: int, args: Namespace, out: Path) -> Report:
    """Run the panel on one arm, and return its report."""
    say(f"Running the panel on an arm with {mass_error}% more mass, unknown to the monitor.")
    name = _arm_name(mass_error)
    overrides = [f"name={name}", f"episodes={json.dumps(_EPISODES_SECTION)}", *args.set]
    setup = Setup.load(robot_named("arm").config, overrides)
    goals = {case.id: case.goal[0] if case.goal else {} for case in setup.task.cases.values()}
    arm = BenchArm(goals, mass_error / 100, args.seed)
    (summary,) = replay_logs(setup, [log_of(arm, arm.duration, setup)], out / name, read)
    return build_report(Evidence.from_records(summary.episodes))


def _comparison_table(reports: dict[int, Report]) -> list[str]:
    rows = [["mass error", *METRICS, f"worst case by {RANKING_METRIC}", "label"]]
    for mass_error, report in reports.items():
        mean_gaps = [format_number(report.metrics[metric].mean_gap, "+") for metric in METRICS]
        worst = report.metrics[RANKING_METRIC].cases[0]
        rows.append([f"{mass_error}%", *mean_gaps, worst.case_id, worst.failure_label])
    return table(rows)
