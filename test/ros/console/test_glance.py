"""What the console says of a monitor, from made-up messages."""

import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest

from rigs.alerts import weak_motor
from rigs.leg import ROOT

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from gap_monitor.alerts.alert import Kind, Level
from gap_monitor.monitor.health import Health
from gap_monitor.msg import GapTick
from gap_monitor.ros import convert
from gap_monitor.ros.console import situation
from gap_monitor.ros.console.trace import SPAN, TickTrace
from gap_monitor.ros.watched import ALERTS_KEPT, TaskStatus, WatchedMonitor

MARKUP = "<h1>a</h1><img src=x>"


def watched(state, *alerts, **values):
    monitor = WatchedMonitor()
    values = {"state": state, "run_id": "run", "time": "64.0", "remedy": "Wait."} | values
    monitor.on_status("summary", TaskStatus(1, f"{state}: why", values))
    for alert in alerts:
        monitor.on_alert(convert.alert_message(alert, 0, "leg", "run"))
    return monitor


def test_each_state_has_a_word_of_its_own_and_only_healthy_looks_good():
    banners = {state: situation.banner(watched(state)) for state in Health}
    assert len({banner.word for banner in banners.values()}) == len(Health)
    assert [s for s, banner in banners.items() if banner.tone is situation.Tone.GOOD] == ["healthy"]
    assert len({tone.sign for tone in situation.Tone}) == len(situation.Tone)


def test_an_alert_says_what_where_how_bad_since_when_and_what_to_do():
    (card,) = situation.cards(watched("gap", weak_motor()))
    rows = dict(card.rows)
    assert card.heading == "WARNING: Weak motor"
    assert (rows["Where"], rows["Do"]) == ("knee", "Check the motor.")
    assert rows["How bad"].startswith("60% of the model's value (between 55 and 65%)")
    assert card.since.endswith("60 s ago")


def test_the_gravest_alert_leads_the_banner_even_once_it_is_acknowledged():
    fall = weak_motor(id=2, cause="fall", where="base", level=Level.ERROR, acknowledged=True)
    monitor = watched("gap", fall, weak_motor())
    assert situation.banner(monitor)[1:] == (
        "GAP: ERROR",
        "The robot has fallen (base), and 1 more",
    )
    assert [bool(card.alert) for card in situation.cards(monitor)] == [True, False]


def test_a_silent_monitor_is_never_shown_as_healthy_and_keeps_its_alerts():
    monitor = watched("healthy", weak_motor(level=Level.INFO))
    monitor.heard_at = time.monotonic() - 10
    assert situation.banner(monitor).word == "MONITOR SILENT"
    silence, alert = situation.cards(monitor)
    assert "10 s" in silence.heading
    assert alert.heading.startswith("When last heard")
    assert alert.alert is None


def test_the_history_is_bounded_and_never_drops_an_open_alert():
    ended = [weak_motor(id=i, end=9.0) for i in range(2, 2 * ALERTS_KEPT)]
    monitor = watched("gap", weak_motor(), *ended)
    assert len(monitor.history) == ALERTS_KEPT
    assert [alert.id for alert in monitor.alerts] == [1]


def test_the_trace_is_bounded_and_finds_the_channel_that_has_left_its_band():
    trace, channels = TickTrace(), ["hip/velocity", "knee/position", "knee/velocity"]
    for seconds in np.arange(0, 2 * SPAN, 0.05).tolist():
        figures = dict.fromkeys(("observed", "predicted", "residual", "scores"), (9.0, 0.02, 0.3))
        trace.add(GapTick(time=seconds, channels=channels, units=["u"] * 3, **figures))
    trace.band = np.array([[-1, 1], [-0.01, 0.01], [-0.5, 0.5]])
    assert len(trace) == pytest.approx(SPAN / 0.05, abs=2)
    assert trace.channel_in_question(["knee"]) == "knee/position"
    assert trace.channel_in_question(["a_topic"]) == "hip/velocity"


def test_users_names_stay_text_and_accepting_a_gap_is_confirmed_first(qt):
    from python_qt_binding.QtCore import Qt
    from python_qt_binding.QtWidgets import QLabel

    from gap_monitor.ros.console.buttons import ButtonRow
    from gap_monitor.ros.console.glance import BannerView, CardList

    class Link:
        namespace, is_ready, trace, calls = "/robot", True, TickTrace(), ()

        def call(self, service, **fields):
            self.calls += ((service, fields),)

    alert = weak_motor(kind=Kind.STANDING, where=MARKUP, message=f"{MARKUP}. {MARKUP}")
    monitor, link = watched("gap", alert), Link()
    banner, cards, buttons = BannerView(), CardList(), ButtonRow()
    banner.show_banner(situation.banner(monitor), MARKUP)
    cards.show_cards(situation.cards(monitor))
    buttons.show_monitor(monitor, link)
    buttons.buttons["Acknowledge all"].click()
    labels = [label for each in (banner, cards, buttons) for label in each.findChildren(QLabel)]
    formats = [label.textFormat() for label in labels if MARKUP in label.text()]
    assert formats == [Qt.PlainText] * 6
    assert link.calls == ()
    buttons.question.button(buttons.question.Yes).click()
    assert link.calls == (("acknowledge", {"id": 1}),)


def test_the_plugin_is_exported_and_needs_no_simulator(qt):
    export = ElementTree.parse(ROOT / "package.xml").find("export/rqt_gui")
    manifest = ElementTree.parse(export.get("plugin").replace("${prefix}", str(ROOT)))
    module, _, name = manifest.find("class").get("type").rpartition(".")
    assert f"class {name}(Plugin)" in (ROOT / f"{module.replace('.', '/')}.py").read_text()
    code = "import sys, gap_monitor.ros.console.widget; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"mujoco", "numba", "onnxruntime", "pydantic"}.isdisjoint(loaded)


def test_a_console_whose_ros_has_shut_down_says_so(qt):
    import rclpy

    from gap_monitor.ros.console.widget import ConsoleWidget

    rclpy.init()
    console = ConsoleWidget()
    rclpy.shutdown()
    while console.isEnabled():
        qt.processEvents()
    assert "DISCONNECTED" in console.banner.word.text()
    console.shut_down()
