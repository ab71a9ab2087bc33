"""The ``baseline`` subcommand."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

from gap_monitor.cli import arguments
from gap_monitor.cli.printing import alert_line, print_json, say

if TYPE_CHECKING:
    from gap_monitor.monitor.setup import Setup

PURPOSE = "Learn what healthy looks like on this unit"


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_config(parser)
    arguments.add_logs(parser)
    arguments.add_output(parser, "FILE", "the baseline to write")
    arguments.add_jobs(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from gap_monitor.checks.dynamics.baseline_file import claim_baseline
    from gap_monitor.cli.loading import (
        input_files,
        load_with_logs,
        read,
        say_notes,
        without_repeats,
    )
    from gap_monitor.cli.progress import busy_with, one_bar_for
    from gap_monitor.io.logs.base import Log
    from gap_monitor.signals.frame import Frame
    from gap_monitor.tools.parallel import available_cores
    from gap_monitor.tools.replay.baseline import learn_baseline
    from gap_monitor.tools.replay.recorded_unit import setup_for_one_unit

    setup, logs = load_with_logs(args, args.logs)
    setup = setup_for_one_unit(setup, logs)
    output = claim_baseline(args.output, setup.config.name, input_files(setup, logs))
    logs = without_repeats(logs)

    def frames_of(log: Log) -> Iterator[Frame]:
        """Only the process that reads a log has its notes."""
        try:
            yield from read(log)
        finally:
            say_notes([log])

    runs, jobs = [frames_of(log) for log in logs], args.jobs or available_cores()
    with redirect_stdout(sys.stderr), one_bar_for(logs) as on_done:
        fitting = partial(busy_with, "fitting the baseline")
        setup, alerts = learn_baseline(setup, runs, jobs, on_done, fitting)
    if earlier := output.write_text(setup.baseline_text()):
        say(f"note: the baseline that was there is kept as {earlier}")
    for sensor in setup.config.perception.sensors:
        if sensor.topic not in setup.sensor_baselines:
            say(f"note: the logs have too little of {sensor.topic}, which will be learned live")
    for alert in alerts:
        # Only a standing gap that the diagnosis has fitted comes with an interval.
        lead = "note: this unit has" if alert.low is not None else "warning: these logs have"
        say(f"{lead} {alert_line(alert)}")

    _describe(setup, args)


def _describe(setup: "Setup", args: Namespace) -> None:
    from gap_monitor.checks.dynamics.channels import ChannelTraits
    from gap_monitor.checks.dynamics.kernels import SUDDEN

    seconds = max((known.seconds for known in setup.behavior.values()), default=0.0)
    budget, threshold = setup.config.false_alert_share, None
    if baseline := setup.baseline:
        thresholds = baseline.thresholds(budget, ChannelTraits.of(setup.robot))
        seconds, threshold = baseline.seconds, float(thresholds[:-1, SUDDEN].min())
    if args.json:
        print_json({"baseline": str(args.output), "seconds": seconds, "threshold": threshold})
        return
    print(f"Wrote {args.output}, learned from {seconds:.0f} s of healthy running.")
    if counts := [f"{sum(map(len, k.groups))} of {key}" for key, k in setup.behavior.items()]:
        print(f"Samples of behaviour: {', '.join(counts)}.")
    if threshold is not None:
        print(f"For {budget:g} false alerts an hour, the threshold is {threshold:.1f} sigma.")
        if seconds / 3600 * budget < 1:
            print(f"That is extrapolated: showing it would take over {1 / budget:.2g} h of logs.")
