"""What a real node keeps when it is stopped or killed."""

import json
import signal
import time
from datetime import datetime

import pytest

from gap_monitor.recording.open_alerts import load_open_alerts
from gap_monitor.ros import environment
from rigs.leg import record

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

pytestmark = pytest.mark.live


def test_an_open_alert_outlasts_sigkill_and_sigterm(rig, graph):
    out = rig.folder / "out"
    arguments = "run", rig.config, "--baseline", rig.baseline(), "--out", out

    def versions():
        return [alert for alert in graph.listener.alerts if alert.where == "knee"]

    def is_stored():
        return "knee" in [alert.where for alert in load_open_alerts(out / "open_alerts.json")]

    monitor = graph.tool(*arguments)
    player = graph.tool("play", rig.config, rig.log(record(30, push=(1, 99, 1.0), still=True)))
    graph.until(lambda: versions() and is_stored())
    monitor.kill()
    player.terminate()
    graph.until(lambda: monitor.poll() is not None and player.poll() is not None)

    for _restart in range(2):
        heard = len(versions())
        monitor = graph.tool(*arguments)
        graph.until(lambda heard=heard: [a for a in versions()[heard:] if a.start == 0])
        monitor.send_signal(signal.SIGTERM)
        graph.finish(monitor)
        assert is_stored()
    assert {(alert.id, alert.end) for alert in versions()} == {(versions()[0].id, None)}
    lines = [json.loads(line) for line in (out / "alerts.jsonl").read_text().splitlines()]
    assert ("raised", "knee") in [(line["event"], line["where"]) for line in lines]
    assert all(
        abs(datetime.fromisoformat(x["time"]).timestamp() - time.time()) < 600 for x in lines
    )
    assert all(file.read_bytes().endswith(b"MCAP0\r\n") for file in out.glob("replays/*"))
