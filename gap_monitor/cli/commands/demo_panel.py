"""``demo panel``: ten cases on arms that are heavier than their model."""

import json
import tempfile
from argparse import Namespace
from pathlib import Path

from gap_monitor.cli.commands.report import print_report
from gap_monitor.cli.loading import read
from gap_monitor.cli.printing import print_json, say, table
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.demo.trials import CASE, CASE_TOPIC, BenchArm
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.setup import Setup
from gap_monitor.tools.replay.batch import PAGE, replay_logs
from gap_monitor.tools.report.build import build
from gap_monitor.tools.report.from_records import evidence_of
from gap_monitor.tools.report.wording import figure
from gap_monitor.utils.errors import InputError

MASS_ERRORS = (0, 5, 40)  # %
COMPARED = ("success", "energy", "peak_effort", "final_error")
EPISODES = {
    "panel": "arm/panel.yaml",
    "topic": CASE_TOPIC,
    "duration": CASE,
    "success": ["distance(*/position, goal) < 0.05"],
}


def demo_panel(args: Namespace) -> None:
    if args.fault or args.seconds or args.fault_at is not None:
        raise InputError("demo panel takes no --fault, --fault-at or --seconds")
    out, reports = args.out or Path(tempfile.mkdtemp(prefix="gap_monitor_demo_")), {}
    for error in MASS_ERRORS:
        name = f"mass_error_{error}"
        say(f"Running the panel on an arm with {error}% more mass, unknown to the monitor.")
        settings = [f"name={name}", f"episodes={json.dumps(EPISODES)}", *args.set]
        setup = Setup.load(robot_named("arm")[1], settings)
        cases = {case.id: (*case.goal, {})[0] for case in setup.task.cases.values()}
        arm = BenchArm(cases, error / 100, args.seed)
        log = StreamLog(simulate(arm, arm.seconds), arm.seconds, setup.config, setup.robot.layout)
        (result,) = replay_logs(setup, [log], out / name, read)
        reports[name] = build(evidence_of([record.to_json() for record in result.episodes]))
    if args.json:
        print_json({"reports": reports, "out": str(out)})
        return
    rows = [["mass error", *COMPARED, f"worst case by {COMPARED[-1]}", "label"]]
    for error, report in zip(MASS_ERRORS, reports.values(), strict=True):
        means = [figure(report["metrics"][name]["mean_gap"], "+") for name in COMPARED]
        worst = report["metrics"][COMPARED[-1]]["cases"][0]
        rows.append([f"{error}%", *means, worst["case_id"], worst["failure_label"]])
    print(f"The arm with {error}% more mass. ", end="")
    print_report(report, COMPARED[-1])
    print("\n".join(["", "Mean gaps over the cases", *table(rows)]))
    print(f"\nRecords, replays and {PAGE} of each arm: {out}")
