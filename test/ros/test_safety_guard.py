"""The example of a safety layer, between a controller and a base, beside a real monitor."""

import math
import sys
import time

import numpy as np
import pytest
import yaml

from gap_monitor.alerts.causes import CAUSES
from gap_monitor.ros import environment
from rigs.leg import ROOT

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from std_srvs.srv import Trigger

from gap_monitor.msg import GapAlert, GapStatus
from gap_monitor.ros.convert import by_key
from gap_monitor.srv import Acknowledge
from rigs.live import PATIENT

pytestmark = pytest.mark.live
LAG = 0.1  # s
CONFIG = {
    "name": "cart",
    "rate": 25,
    "drive": {"type": "differential", "lag": LAG},
    "state": {"topic": "odom", "type": "Odometry", "timeout": PATIENT},
    "command": {"topic": "cmd_vel", "type": "Twist", "timeout": PATIENT},
    "detector": {"learning_time": 120},
}


class Cart:
    """A base that does ``strength`` of what ``cmd_vel`` says, and a controller that drives on."""

    def __init__(self, graph, strength):
        node, self._graph, self._strength = graph.node, graph, strength
        self.speed = self._x = self.commanded = 0.0
        self.statuses, self.is_guarded = [], False
        self._time, self._rng = time.time(), np.random.default_rng(0)
        self._odometry = node.create_publisher(Odometry, f"{graph.namespace}/odom", 10)
        self._direct = node.create_publisher(Twist, f"{graph.namespace}/cmd_vel", 10)
        self._guarded = node.create_publisher(Twist, f"{graph.namespace}/cmd_vel_in", 10)
        node.create_subscription(Twist, f"{graph.namespace}/cmd_vel", self._on_command, 1)
        topic = f"{graph.namespace}/gap_monitor/status"
        node.create_subscription(GapStatus, topic, self.statuses.append, 10)
        node.create_timer(0.04, self._step)

    def _on_command(self, command):
        self.commanded = command.linear.x

    def _step(self):
        elapsed, self._time = time.time() - self._time, time.time()
        self.speed += (self._strength * self.commanded - self.speed) * -math.expm1(-elapsed / LAG)
        self._x += elapsed * self.speed
        odometry, command = Odometry(), Twist()
        odometry.header.stamp = self._graph.node.get_clock().now().to_msg()
        odometry.pose.pose.position.x = self._x
        odometry.twist.twist.linear.x = self._rng.normal(self.speed, 0.003)
        self._odometry.publish(odometry)
        command.linear.x = 0.7 + 0.3 * math.sin(2 * self._time)
        (self._guarded if self.is_guarded else self._direct).publish(command)

    def start_guard(self):
        """Returns the process once it has said anything. It then has the base to itself."""
        graph, said = self._graph, self._graph.output.count("safety_guard]")
        script = ROOT / "examples/safety_guard.py"
        guard = graph.start(sys.executable, script, "--ros-args", "-r", f"__ns:={graph.namespace}")
        graph.until(lambda: graph.output.count("safety_guard]") > said)
        if not self.is_guarded:
            self.is_guarded = graph.node.destroy_publisher(self._direct)
        return guard

    def errors(self):
        return [a for a in self.statuses[-1].alerts if a.level == "error"] if self.statuses else []

    def top_speed_until(self, condition):
        speeds = []
        self._graph.until(lambda: speeds.append(self.speed) or condition())
        return max(speeds)

    def top_speed_for(self, seconds):
        end = time.monotonic() + seconds
        return self.top_speed_until(lambda: time.monotonic() > end)


def monitor_arguments(folder, **settings):
    (folder / "cart.yaml").write_text(yaml.safe_dump(CONFIG | settings))
    return "run", folder / "cart.yaml", "--out", folder / "out"


def call(graph, kind, name):
    """It asks again each second, since a killed server stays on the graph for a while."""
    client, answers = graph.node.create_client(kind, f"{graph.namespace}/{name}"), []
    asking = graph.node.create_timer(1.0, lambda: answers.append(client.call_async(kind.Request())))
    graph.until(lambda: any(answer.done() for answer in answers))
    asking.cancel()
    return next(answer.result() for answer in answers if answer.done())


def test_a_late_guard_stops_the_base_and_holds_it_across_a_restart(graph, tmp_path):
    arguments = monitor_arguments(
        tmp_path, levels=dict.fromkeys([*CAUSES, "unresponsive"], "error")
    )
    monitor, cart = graph.tool(*arguments), Cart(graph, strength=0.5)
    graph.until(lambda: cart.errors() and (tmp_path / "out/open_alerts.json").exists())
    first = cart.statuses[-1]
    assert by_key(cart.errors()[0].details) == {"robot_id": first.robot_id, "run_id": first.run_id}
    assert first.robot_id.startswith("cart")
    assert cart.speed > 0.1
    guard = cart.start_guard()
    graph.until(lambda: cart.commanded == 0)  # It has joined. DDS takes a second or more for that.
    graph.until(lambda: cart.speed < 0.01, seconds=1)
    assert cart.top_speed_until(lambda: "stopped until reset" in graph.output) < 0.01

    monitor.kill()
    graph.until(lambda: monitor.poll() is not None)
    monitor = graph.tool(*arguments)

    def is_back():
        return cart.statuses[-1].run_id != first.run_id and cart.statuses[-1].state == "gap"

    assert cart.top_speed_until(is_back) < 0.01
    guard.kill()  # A new one knows only what the restarted monitor tells it.
    cart.start_guard()
    assert cart.top_speed_until(lambda: graph.output.count("stopped until reset") == 2) < 0.01

    assert call(graph, Acknowledge, "gap_monitor/acknowledge").success
    graph.until(lambda: all(alert.acknowledged for alert in cart.errors()))
    assert cart.top_speed_for(1) < 0.01
    assert call(graph, Trigger, "safety_guard/reset").message.startswith("slowed")
    assert 0.03 < cart.top_speed_for(2) <= 0.5 * 0.3


def test_the_guard_lets_a_sound_base_drive_until_the_monitor_dies(graph, tmp_path):
    monitor, cart = graph.tool(*monitor_arguments(tmp_path)), Cart(graph, strength=1.0)
    cart.start_guard()
    graph.until(lambda: "free" in graph.output)
    graph.until(lambda: cart.commanded < 0.5)  # The controller's swing comes through.
    graph.until(lambda: cart.speed > 0.8)
    monitor.kill()
    graph.until(lambda: cart.commanded == 0, seconds=1)
    assert "the monitor is silent" in graph.output


def test_the_guard_slows_on_a_warning_and_only_a_fault_of_the_robot_holds_it(graph):
    cart, status = Cart(graph, strength=1.0), GapStatus(state="healthy")
    monitor = graph.node.create_publisher(GapStatus, f"{graph.namespace}/gap_monitor/status", 10)
    graph.node.create_timer(0.1, lambda: monitor.publish(status))
    cart.start_guard()

    def top_speed_under(*alerts, state="gap"):
        status.state, status.alerts = state, list(alerts)
        graph.until(lambda: cart.statuses and cart.statuses[-1] == status)
        cart.top_speed_for(1.2)
        return cart.top_speed_for(1.6)  # Half of the controller's swing, so over 0.69 of its top.

    warning = GapAlert(id=1, kind="change", level="warn", cause="payload")
    silence = GapAlert(id=2, kind="data", level="error", cause="sensor_stale", message="silent")
    error = GapAlert(id=3, kind="change", level="error", cause="payload", message="heavy")
    error.estimate, error.unit = 1.0, "kg"
    assert top_speed_under(warning, silence) < 0.01
    assert 0.15 < top_speed_under(warning) <= 0.3
    assert top_speed_under(state="paused") < 0.01
    assert top_speed_under(state="healthy") > 0.6
    assert top_speed_under(error) < 0.01
    assert call(graph, Trigger, "safety_guard/reset").message == "slowed: payload"
    error.estimate = 2.0
    assert top_speed_under(error) < 0.01
    assert top_speed_under(state="healthy") < 0.01
    assert call(graph, Trigger, "safety_guard/reset").message == "free"
