"""Runs each target for a given CPU time, and prints the failures."""

import argparse
import faulthandler
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from rigs.fuzzing import TARGETS
from rigs.fuzzing.harness import is_taken
from rigs.leg import ROOT

#: The s after which a sample counts as a hang.
SAMPLE_TIMEOUT = 20
#: The s after which the process is ended, since native code ignores the alarm.
NATIVE_TIMEOUT = 30
#: The bytes of data that the process may hold.
MAX_MEMORY = 2 << 30


class HangError(BaseException):
    """Not an Exception, so that no handler in a parser catches it."""


@contextmanager
def time_limit():
    """Raises HangError in a block that takes over SAMPLE_TIMEOUT."""

    def give_up(*_):
        raise HangError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SAMPLE_TIMEOUT)
    faulthandler.dump_traceback_later(NATIVE_TIMEOUT, exit=True)
    try:
        yield
    finally:
        signal.alarm(0)
        faulthandler.cancel_dump_traceback_later()


def failure_signature(error):
    """The error's type, and the last two lines of the package that it passed through."""
    locations = [
        f"{Path(frame.filename).name}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if str(ROOT / "gap_monitor") in frame.filename
    ]
    return type(error).__name__, *locations[-2:]


def run_campaign(name, seconds, first_seed):
    """Prints each kind of failure once, with the seed that repeats it. Returns how many kinds."""
    taken = 0
    failures = {}
    with tempfile.TemporaryDirectory() as folder:
        attempt = TARGETS[name](Path(folder))
        deadline = time.process_time() + seconds
        for seed in count(first_seed):
            try:
                with time_limit():
                    taken += is_taken(attempt, seed)
            except (Exception, HangError) as error:
                failures.setdefault(failure_signature(error), (seed, ascii(str(error))[:120]))
            if time.process_time() > deadline:
                break
    cases = seed - first_seed + 1
    print(f"{name}: {cases} cases, {taken} taken, {len(failures)} failures", flush=True)
    for signature, (seed, text) in failures.items():
        print(f"  seed {seed}:", *signature, text, flush=True)
    return len(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, help="CPU time for each target")
    parser.add_argument("first_seed", type=int, nargs="?", default=0, help="default: 0")
    parser.add_argument("targets", nargs="*", help="default: all")
    arguments = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    failures = 0
    for name in arguments.targets or TARGETS:
        failures += run_campaign(name, arguments.seconds, arguments.first_seed)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
