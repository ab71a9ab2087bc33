"""``replay``, ``export`` and ``baseline``."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from gap_monitor.cli.printing import (
    alert_line,
    counting,
    print_json,
    print_summary,
    printable,
    say,
    with_progress,
)
from gap_monitor.cli.shipping import jobs_of
from gap_monitor.diagnosis.baseline import check_replaceable
from gap_monitor.logs.base import Log
from gap_monitor.logs.opening import open_logs, recorded_description
from gap_monitor.offline import PAGE, learn_baseline, replay_logs
from gap_monitor.parallel import job
from gap_monitor.setting_up import Setup
from gap_monitor.streams.frame import Frame


def set_up(args: Namespace, baseline: Path | None, describe: Callable[[str], str]) -> Setup:
    with redirect_stdout(sys.stderr):  # A user's policy may print.
        setup = Setup.load(
            args.config, args.set, baseline, allow_code=args.allow_code, describe=describe
        )
    for note in setup.robot.notes:
        say(f"warning: {note}")
    return setup


def read(log: Log) -> Iterator[Frame]:
    return log.frames() if job.in_worker else with_progress(log, log.frames())


def say_notes(logs: Iterable[Log]) -> None:
    for note in (note for log in logs for note in log.notes):
        say(f"note: {note}")


def replay(args: Namespace) -> None:
    setup = set_up(args, args.baseline, partial(recorded_description, args.logs))
    logs = open_logs(args.logs, setup.config, setup.robot.layout)
    with jobs_of(args, setup) as jobs, redirect_stdout(sys.stderr), counting(len(logs)) as done:
        results = replay_logs(setup, logs, args.out, read, jobs, done)
    for log, result in zip(logs, results, strict=True):
        for note in log.notes:
            say(f"note: {note}")
        if not args.json:
            if len(logs) > 1:
                print(printable(f"\n== {log.path}"))
            print_summary(result)
    if args.out:
        say(f"Wrote {args.out / PAGE}")
    if args.json:
        print_json(results[0] if len(results) == 1 else {"logs": results})


def export(args: Namespace) -> None:
    from gap_monitor.calibration.export import export as export_logs

    setup = set_up(args, args.baseline, partial(recorded_description, args.logs))
    logs = open_logs(args.logs, setup.config, setup.robot.layout)
    with redirect_stdout(sys.stderr):
        result = export_logs(setup, logs, args.output, read)
    say_notes(logs)
    if args.json:
        print_json(result)
    else:
        print(printable("Wrote {file}: {rows} transitions, {hard} of them hard.".format(**result)))


def baseline(args: Namespace) -> None:
    setup = set_up(args, None, partial(recorded_description, args.logs))
    check_replaceable(args.output)
    logs = open_logs(args.logs, setup.config, setup.robot.layout)
    with redirect_stdout(sys.stderr):
        setup, alerts = learn_baseline(setup, [read(log) for log in logs])
    setup.save_baseline(args.output)
    healthy = setup.healthy
    assert healthy is not None
    for sensor in setup.config.perception.sensors:
        if sensor.topic not in setup.sensors:
            say(f"note: the logs have too little of {sensor.topic}, which will be learned live")
    say_notes(logs)
    for alert in alerts:
        lead = "note: this unit has" if alert["low"] is not None else "warning: these logs have"
        say(f"{lead} {alert_line(alert)}")
    budget = setup.config.detector.false_alerts_per_hour
    threshold = float(healthy.thresholds(budget)[0])
    if args.json:
        print_json(
            {"baseline": str(args.output), "seconds": healthy.seconds, "threshold": threshold}
        )
        return
    print(f"Wrote {args.output}, learned from {healthy.seconds:.0f} s of healthy running.")
    print(f"For {budget:g} false alerts an hour, the threshold is {threshold:.1f} healthy spreads.")
    if healthy.seconds * budget < 3600:
        print(f"That is extrapolated: showing it would take over {1 / budget:.2g} h of logs.")
