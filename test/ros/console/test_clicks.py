"""The console against the real node: what it shows, and what its buttons reach."""

import pytest

from rigs.bags import leg_messages
from rigs.leg import record, records_in

pytest.importorskip("rclpy", reason="ROS 2 is not installed")
pytest.importorskip("python_qt_binding.QtTest", reason="Qt is not installed")

from python_qt_binding.QtCore import Qt
from python_qt_binding.QtTest import QTest
from python_qt_binding.QtWidgets import QMessageBox

from rigs.live import SIM_TIME, patient

pytestmark = pytest.mark.live


def test_an_operator_joins_late_and_handles_a_fault(rig, graph, open_console):
    patient(rig, episodes={"duration": 120})
    out, tick_topic = rig.folder / "out", f"{graph.namespace}/gap_monitor/tick"
    monitor = graph.tool(
        "run", rig.config, "--baseline", rig.baseline(), "--out", out, ros=SIM_TIME
    )
    graph.start_robot(leg_messages(record(120, push=(7, 999, 1.0))))
    graph.until(lambda: graph.state == "gap" and graph.listener.tick.time > 9)
    console = open_console([graph.namespace])

    def click(button):
        graph.until(button.isEnabled)
        QTest.mouseClick(button, Qt.LeftButton)

    def press(text):
        click(console.buttons.buttons[text])

    def is_told(words):
        return words in console.reply.text()

    def knee_card():
        shown = [view for view in console.cards.views if view.isVisible()]
        return next((view for view in shown if ("Where", "knee") in view.card.rows), None)

    graph.until(lambda: knee_card() and console.plot.channel and console.tabs.parameters.rows)
    assert "GAP" in console.banner.word.text()
    assert "before you joined" in console.tabs.tabText(0)
    assert console.plot.channel.startswith("knee/")
    assert console.plot.band.get_visible()
    graph.until(lambda: len(console.plot.real.get_xdata()) > 10)

    click(knee_card().button)
    graph.until(lambda: any(a["acknowledged"] for a in graph.alerts if a["where"] == "knee"))
    graph.until(lambda: not knee_card().button.isVisible())

    QTest.keyClicks(console.buttons.case, "<b>stairs")
    press("Start episode")
    graph.until(lambda: graph.listener.tick.case_id == "<b>stairs" == console.link.trace.case_id)
    press("End: failure")
    graph.until(lambda: "<b>stairs" in [row[1] for row in console.tabs.episodes.rows])
    press("Save last seconds")
    graph.until(lambda: is_told("saved/"))
    press("Pause monitoring")
    graph.until(lambda: "PAUSED" in console.banner.word.text())
    press("Resume")
    graph.until(lambda: graph.state == "gap" and is_told("resumed"))

    question = console.buttons.question
    press("Relearn baseline…")
    click(question.button(QMessageBox.Cancel))
    assert not question.isVisible()
    assert console.link.reply == "Done: resumed"
    console.buttons.marks.actions()[1].trigger()
    click(question.button(QMessageBox.Yes))
    graph.until(lambda: is_told("marked a part_swap"))
    press("Relearn baseline…")
    click(question.button(QMessageBox.Yes))
    graph.until(lambda: graph.state == "learning" and is_told("count as healthy"))

    with_console = graph.node.count_subscribers(tick_topic)
    closed = open_console([graph.namespace])
    graph.until(lambda: graph.node.count_subscribers(tick_topic) == with_console + 1)
    closed.shut_down()
    graph.until(lambda: graph.node.count_subscribers(tick_topic) == with_console)

    monitor.kill()
    graph.until(lambda: "SILENT" in console.banner.word.text())
    assert not any(button.isEnabled() for button in console.buttons.buttons.values())
    (episode,) = (each for each in records_in(out) if each["case_id"] == "<b>stairs")
    assert episode["metrics"]["success"]["real"] == 0


def test_it_finds_each_robot_and_calls_only_the_one_that_is_shown(rig, graph, open_console):
    patient(rig)
    other = f"{graph.namespace}_other"
    graph.tool("run", rig.config, "--out", rig.folder / "a")
    first, graph.namespace = graph.namespace, other
    graph.tool("run", rig.config, "--out", rig.folder / "b")
    console = open_console([], first)

    def tab_of(namespace):
        texts = map(console.robots.tabText, range(console.robots.count()))
        return next((i for i, text in enumerate(texts) if f"{namespace}  WAITING" in text), None)

    graph.until(lambda: None not in (tab_of(first), tab_of(other)))
    assert console.link.namespace == first
    relearn = console.buttons.buttons["Relearn baseline…"]
    graph.until(relearn.isEnabled)
    QTest.mouseClick(relearn, Qt.LeftButton)
    assert console.buttons.question.isVisible()
    console.robots.setCurrentIndex(tab_of(other))
    graph.until(lambda: console.banner.robot.text().endswith(other))
    assert not console.buttons.question.isVisible()  # It must not be answered for another robot.
    assert not console.link.unanswered
