"""``excite``."""

from argparse import Namespace

from gap_monitor.calibration.excite import plan
from gap_monitor.calibration.findings import by_quantity
from gap_monitor.cli.logs import set_up
from gap_monitor.cli.printing import print_json, printable, say
from gap_monitor.errors import InputError
from gap_monitor.logs.opening import recorded_description
from gap_monitor.parallel import cores
from gap_monitor.report.csv_file import write_rows
from gap_monitor.twin.calibration import load_calibration


def excite(args: Namespace) -> None:
    setup = set_up(args, None, lambda topic: recorded_description((), topic))
    config, calibration = setup.config, setup.robot.calibration
    if args.fit:
        calibration = load_calibration(args.fit, config, setup.robot.layout)
    if args.output.exists():
        raise InputError(f"{args.output} exists; choose another name")
    say("Trying motions in the twin ...")
    kinds = [args.kind] if args.kind else ["chirp", "step"]
    known = calibration.estimates if calibration else {}
    own = plan(setup, known, kinds, args.seconds, args.speed, cores())
    rows = ([f"{i / config.rate:.6g}", *row] for i, row in enumerate(own.rows.round(6).tolist()))
    write_rows(args.output, ["time", *own.signals], rows)
    seconds, start = (
        len(own.rows) / config.rate,
        dict(zip(own.signals, own.rows[0].tolist(), strict=True)),
    )
    if args.json:
        print_json(
            {
                "file": str(args.output),
                "seconds": seconds,
                "start": start,
                "parameters": own.parameters,
            }
        )
        return
    lines = [
        f"Wrote {args.output}: {seconds:g} s at {config.rate:g} Hz, for your controller to send."
    ]
    lines.append(
        "It starts and ends at "
        + ", ".join(f"{name} {value:.3g}" for name, value in start.items())
        + "."
    )
    lines.append(
        "It was checked in the twin alone: clear the space around the robot."
        + " Hang it in a harness." * bool(setup.robot.base)
    )
    for title, wanted in (
        ("Should become identifiable", True),
        ("Will not, from this motion's positions and velocities", False),
    ):
        if names := [p["name"] for p in own.parameters if p["identifiable"] == wanted]:
            lines += ["", title, *(f"  {line}" for line in by_quantity(names))]
    print(printable("\n".join(lines)))
