"""``init``."""

import shlex
from argparse import Namespace
from functools import partial

from gap_monitor.cli.printing import printable
from gap_monitor.drafting.config import draft_config
from gap_monitor.drafting.text import MARK, as_yaml
from gap_monitor.errors import InputError
from gap_monitor.files import write_whole
from gap_monitor.logs.opening import log_path, recorded_description
from gap_monitor.setting_up import Setup


def init(args: Namespace) -> None:
    if args.output.exists():
        raise InputError(f"{args.output} exists; choose another name, or delete it first")
    logs = [args.log] if args.log else []
    draft = draft_config(args.model, log_path(args.log) if logs else None, args.policy)
    text = as_yaml(draft, args.output.absolute().parent)
    write_whole(args.output, text)
    lines = [f"Wrote {args.output}. Lines that are marked {MARK}: {text.count(f'# {MARK}:')}."]
    try:
        Setup.load(args.output, describe=partial(recorded_description, logs))
    except InputError as error:
        lines.append(f"It does not load yet: {error}")
    lines.append(f"Next: gap-monitor check {shlex.join([str(args.output), *logs])}")
    print(printable("\n".join(lines)))
