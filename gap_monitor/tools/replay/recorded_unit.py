"""Which unit a log is from. Only the monitor's own replays say so."""

from collections.abc import Iterable

from gap_monitor.io.logs.base import Log
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.replay_log import ReplayLog
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.unit_names import may_be_same_unit, namespace_of


def setup_for_log(setup: Setup, log: Log) -> Setup:
    """The setup in the namespace that the log was recorded in. Notes a log of another unit."""
    if other := _other_unit(setup, log):
        log.notes.append(f"{other}. Its results are filed under {setup.config.name}")
        return setup
    return setup.in_namespace(namespace_of(_unit_of(log)))


def setup_for_one_unit(setup: Setup, logs: Iterable[Log]) -> Setup:
    """The setup of the unit that all logs are from. Raises ``InputError`` if there is none."""
    for log in logs:
        if other := _other_unit(setup, log):
            raise InputError(f"{other}. Give the logs of one unit, and name it with --set name=")
        setup = setup_for_log(setup, log)
    return setup


def _unit_of(log: Log) -> str:
    return log.about.get("unit", "") if isinstance(log, ReplayLog) else ""


def _other_unit(setup: Setup, log: Log) -> str:
    """A sentence that names the log's unit, if that is not the setup's; otherwise empty."""
    unit, name = _unit_of(log), setup.config.name
    if unit and not may_be_same_unit(unit, name):
        return f"{log.path} was recorded on {unit}, but this unit is {name}"
    return ""
