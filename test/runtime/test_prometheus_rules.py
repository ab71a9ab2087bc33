"""The shipped alerting rules, evaluated by Prometheus's own tool."""

import shutil
import subprocess

import pytest
import yaml

from rigs.leg import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")
TARGET = 'job="gap_monitor",instance="robot:9464"'
RUNNING = {"up{}": "1x20", "gap_monitor_updated_timestamp_seconds{}": "0+60x20"}


def alert(kind, level):
    return RUNNING | {f'gap_monitor_open_alerts{{kind="{kind}",level="{level}",}}': "1x20"}


def state(name):
    return RUNNING | {f'gap_monitor_state{{state="{name}",}}': "1x20"}


@pytest.mark.parametrize(
    ("series", "minutes", "firing"),
    [
        (state("healthy"), 20, None),
        (alert("standing", "info"), 20, None),
        (alert("standing", "warn"), 2, None),
        (alert("standing", "warn"), 6, ("RobotUnlikeItsModel", "warning")),
        (alert("standing", "error"), 0, ("RobotFault", "critical")),
        (alert("change", "warn"), 0, ("RobotFault", "warning")),
        (alert("data", "error"), 2, ("GapMonitorBlind", "critical")),
        (state("waiting"), 11, ("GapMonitorIdle", "warning")),
        ({"up{}": "0x20"}, 3, ("GapMonitorDown", "critical")),
        ({"up{}": "1x20"}, 3, ("GapMonitorDown", "critical")),
        (
            RUNNING | {"gap_monitor_updated_timestamp_seconds{}": "5x20"},
            6,
            ("GapMonitorDown", "critical"),
        ),
    ],
)
def test_a_condition_fires_its_rule_and_no_other(tmp_path, series, minutes, firing):
    labels = firing and '{{alertname="{}",severity="{}"}}'.format(*firing)
    query = {
        "expr": 'count by (alertname, severity) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": labels, "value": 1}] if firing else [],
    }
    inputs = [{"series": key.replace("}", TARGET + "}"), "values": series[key]} for key in series]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [query]}
    rules = str(ROOT / "deploy/prometheus_rules.yaml")
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [rules], "tests": [test]}))
    assert subprocess.run(["promtool", "test", "rules", tmp_path / "test.yaml"]).returncode == 0
