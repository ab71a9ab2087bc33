"""The JSON that ``replay`` and ``demo`` print."""

from collections.abc import Iterable, Sequence
from typing import Any

from gap_monitor.diagnosis.alerts import Alert
from gap_monitor.episodes.tracker import Record
from gap_monitor.monitor import Monitor


def has_skill(rms: float, hold_rms: float) -> bool:
    """False where the twin errs, and no less than "nothing changes" does."""
    return bool(rms < max(hold_rms, 1e-9))


def channel_summary(
    names: Sequence[str],
    units: Sequence[str],
    rms: Iterable[float],
    bias: Iterable[float],
    hold_rms: Iterable[float],
) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "unit": unit,
            "rms": own,
            "bias": mean,
            "hold_rms": hold,
            "has_skill": has_skill(own, hold),
        }
        for name, unit, own, mean, hold in zip(names, units, rms, bias, hold_rms, strict=True)
    }


def channels_of(monitor: Monitor) -> dict[str, dict[str, Any]]:
    seen, statistics = monitor.statistics()
    names, units = ([own[c] for c in seen] for own in (monitor.layout.state, monitor.layout.units))
    return channel_summary(names, units, *statistics.tolist())


def summary(
    ticks: int,
    horizon: float,
    channels: dict[str, dict[str, Any]],
    alert_events: Iterable[Alert],
    not_testable: list[dict[str, str]],
    episodes: list[Record],
) -> dict[str, Any]:
    """Each alert appears once, as its last event left it."""
    alerts = {alert["id"]: alert for alert in alert_events}
    return {
        "ticks": ticks,
        "horizon": horizon,
        "channels": channels,
        "alerts": [alerts[number] for number in sorted(alerts)],
        "not_testable": not_testable,
        "episodes": episodes,
    }
