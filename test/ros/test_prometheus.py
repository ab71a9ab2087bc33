"""A real Prometheus server that scrapes the demo, on this computer only."""

import json
import shutil
import socket
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from gap_monitor.ros import environment
from rigs.leg import ROOT
from rigs.live import TOOL

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

pytestmark = pytest.mark.live
RULES = ROOT / "deploy/prometheus_rules.yaml"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(port, path):
    try:
        with build_opener(ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/{path}", timeout=5
        ) as page:
            return page.read().decode()
    except OSError:
        return ""


@pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is not installed")
def test_the_shipped_rule_fires_on_the_demos_fault(graph, tmp_path):
    node_port, server_port = free_port(), free_port()
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [
            {"job_name": "gap_monitor", "static_configs": [{"targets": [f"127.0.0.1:{node_port}"]}]}
        ],
    }
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(settings))
    graph.start(
        "prometheus",
        f"--config.file={tmp_path}/prometheus.yaml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address=127.0.0.1:{server_port}",
    )
    options = "--fault-at=8", "--seconds=60", f"--set=prometheus.port={node_port}"
    demo = graph.start(*TOOL, "demo", "forklift", *options, f"--out={tmp_path}/out")
    firing = []

    def has_fired():
        alerts = (
            json.loads(get(server_port, "api/v1/alerts") or "{}").get("data", {}).get("alerts", [])
        )
        firing[:] = [alert["labels"] for alert in alerts if alert["state"] == "firing"]
        return firing

    graph.until(has_fired)
    metrics = get(node_port, "metrics")
    graph.interrupt(demo)
    assert {labels["alertname"] for labels in firing} == {"RobotFault"}
    assert firing[0]["robot"].startswith("demo_forklift")
    assert "gap_monitor_channel_rms{" in metrics
    assert (
        subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True).returncode == 0
    )


def test_a_port_that_is_taken_is_one_clear_message(rig, graph):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        words = "run", rig.config, f"--set=prometheus.port={port}", "--out", rig.folder / "out"
        graph.finish(graph.tool(*words), status=2)
    assert f"cannot listen on 127.0.0.1:{port}" in graph.output
