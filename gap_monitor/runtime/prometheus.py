"""The node's metrics for Prometheus. Only a config with a ``prometheus`` section loads this."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gap_monitor.alerts.alert import Alert
from gap_monitor.checks.dynamics.check import DynamicsCheck
from gap_monitor.config.prometheus import PrometheusConfig
from gap_monitor.episodes.record import Record
from gap_monitor.monitor.channels import channel_errors
from gap_monitor.monitor.health import Health
from gap_monitor.monitor.monitor import Monitor
from gap_monitor.utils.errors import InputError

#: By the tuple of the values of a metric's labels.
_Samples = Mapping[Any, float]
_OUTCOMES = {None: "unknown", 0: "failure", 1: "success"}


class Exporter(Collector):
    """The server's thread reads only what ``update`` last built, so no scrape holds up a tick."""

    def __init__(self, settings: PrometheusConfig, monitor: Monitor) -> None:
        self._monitor = monitor
        self._metrics: Sequence[Metric] = ()
        self._raised, self._episodes = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
        self._newest_id = 0
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server, _ = start_http_server(settings.port, settings.address, registry)
        except (OSError, UnicodeError) as error:
            where = f"{settings.address}:{settings.port}"
            raise InputError(f"prometheus: cannot listen on {where}: {error}") from None

    def collect(self) -> Iterable[Metric]:
        return self._metrics

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def count(self, alerts: Iterable[Alert], records: Iterable[Record]) -> None:
        """Take in what a tick has given."""
        for alert in alerts:
            if alert.id > self._newest_id:
                self._newest_id = alert.id
                self._raised[alert.kind.value,] += 1
        for record in records:
            success = record.metrics["success"].real if "success" in record.metrics else None
            outcome = _OUTCOMES[None if success is None else round(success)]
            self._episodes[record.provenance.policy_id, outcome] += 1

    def update(self, health: Health, open_alerts: Iterable[Alert]) -> None:
        self._metrics = [*self._of_verdict(health, open_alerts), *self._of_twin()]

    def _of_verdict(self, health: Health, open_alerts: Iterable[Alert]) -> Iterator[Metric]:
        states = {(state.value,): state is health for state in Health}
        yield self._family("state", "1 for the present state", ["state"], states)
        alerts = Counter((a.cause, a.where, a.kind.value, a.level.value) for a in open_alerts)
        yield self._family(
            "open_alerts", "Open alerts", ["cause", "where", "kind", "level"], alerts
        )
        yield self._family("alerts_total", "Alerts that were raised", ["kind"], self._raised)
        yield self._family("episodes_total", "Episodes", ["policy", "outcome"], self._episodes)
        gate = self._monitor.gate
        yield self._family("ticks_total", "Control ticks", [], {(): gate.ticks})
        yield self._family("shed_ticks_total", "Ticks left unjudged", [], {(): gate.ticks_shed})
        yield self._family("updated_timestamp_seconds", "Time of these", [], {(): time.time()})

    def _of_twin(self) -> Iterator[Metric]:
        dynamics, channels = self._monitor.check(DynamicsCheck), channel_errors(self._monitor)
        score = {} if math.isnan(dynamics.score) else {(): dynamics.score}
        yield self._family("score", "The change detector's score, which alerts at 1", [], score)
        rms = {(name, errors.unit): errors.rms for name, errors in channels.items()}
        yield self._family("channel_rms", "The twin's error in this run", ["channel", "unit"], rms)
        values = {(p.name, p.unit): p.value for p in dynamics.parameters() if p.identifiable}
        yield self._family("parameter", "Running parameters", ["name", "unit"], values)

    def _family(self, name: str, text: str, labels: list[str], samples: _Samples) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"gap_monitor_{name}", text, labels=["robot", *labels])
        for values, number in samples.items():
            family.add_metric([self._monitor.config.name, *values], float(number))
        return family
