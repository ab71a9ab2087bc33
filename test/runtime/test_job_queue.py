"""Which jobs are kept, repeated and dropped."""

from gap_monitor.runtime.job_queue import MAX_ATTEMPTS, MAX_QUEUED, PATIENCE_GROWTH, JobQueue
from rigs.worker import GatedJob


def queue_of(*jobs):
    queue = JobQueue()
    for name, may_be_shed in jobs:
        queue.add(GatedJob(None, name, may_be_shed=may_be_shed))
    return queue


def finish_all(queue):
    while pending := queue.next_job(0):
        queue.finish(pending, pending.job.name)
    return queue.take_results()


def lose_first(queue):
    for _ in range(MAX_ATTEMPTS):
        queue.note_loss(queue.next_job(0), has_overrun=False)


def test_a_full_queue_sheds_a_diagnosis_and_puts_a_fit_first():
    queue = queue_of(*[("diagnosis", True)] * 10, ("fit", False))
    assert finish_all(queue) == ["fit"] + ["diagnosis"] * (MAX_QUEUED + 1)
    assert queue.jobs_shed == 10 - MAX_QUEUED - 1


def test_a_diagnosis_that_kills_every_worker_is_dropped():
    queue = queue_of(("deadly", True), ("next", True))
    lose_first(queue)
    assert (queue.has_lost_jobs, queue.jobs_shed, finish_all(queue)) == (False, 1, ["next"])


def test_a_lost_fit_holds_up_nothing_and_is_kept_until_a_newer_one_comes():
    queue = queue_of(("fit", False), ("diagnosis", True))
    lose_first(queue)
    assert queue.has_lost_jobs
    assert finish_all(queue) == ["diagnosis", "fit"]
    queue = queue_of(("fit", False))
    lose_first(queue)
    queue.add(GatedJob(None, "newer", may_be_shed=False))
    assert finish_all(queue) == ["newer"]


def test_the_time_that_a_job_needed_is_allowed_to_the_next_of_its_kind():
    queue = queue_of(("slow", True))
    queue.note_loss(queue.next_job(0), has_overrun=True)
    finish_all(queue)
    queue.add(GatedJob(None))
    assert queue.next_job(0).patience == PATIENCE_GROWTH
