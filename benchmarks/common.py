"""What several benchmarks share: threads, the plan of healthy runs, and Markdown tables."""

import math
import os

from threadpoolctl import threadpool_limits

#: A stand-in's seed picks the unit, and its run number the noise and the task. A baseline is
#: learned from this run, and healthy runs take the numbers after it.
BASELINE_RUN = 1
#: s. Healthy running is cut into runs of at most this, so that it spreads over the processes.
MAX_HEALTHY_RUN = 300.0


def limit_blas_to_one_thread():
    """The work is spread over processes, so a pool of threads would only spin on their cores."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For libraries and processes that load later.
    threadpool_limits(1, user_api="blas")


def healthy_runs(total_seconds):
    """The run number and the seconds of each healthy run."""
    for index in range(math.ceil(total_seconds / MAX_HEALTHY_RUN)):
        remaining = total_seconds - index * MAX_HEALTHY_RUN
        yield BASELINE_RUN + 1 + index, min(MAX_HEALTHY_RUN, remaining)


def markdown_row(cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def markdown_table(header, rows):
    return "\n".join(map(markdown_row, [header, ["---"] * len(header), *rows]))
