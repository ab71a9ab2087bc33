#!/usr/bin/env python3
"""An example of a safety layer: it slows a base on a warning, and stops it on an error.

It passes ``cmd_vel_in`` on to ``cmd_vel``. It is not a certified safety function, and
docs/safety.md says what it cannot guarantee. Copy it, and change ``Guard.allowed`` to your needs.
"""

import math
import time
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_srvs.srv import Trigger

from gap_monitor.msg import GapAlert, GapStatus

#: Hz, the default of the parameter ``rate``. The monitor expects the command's rate in its config.
RATE = 50.0
#: s after which the monitor counts as dead, and the controller's last command as void.
STATUS_TIMEOUT, COMMAND_TIMEOUT = 0.6, 0.5
#: The share of the commanded speed that it allows under a warning.
SLOW = 0.3
#: An error stops the base again once it has grown by this factor since the reset.
GROWTH = 1.5
#: s in which it goes from full speed to none, or back.
RAMP_TIME = 0.3
#: The states in which the monitor sees the robot. In any other, silence on alerts means nothing.
SEEING = ("healthy", "learning", "limited", "gap")


Fault = tuple[int, str, str]  # An alert's id, cause and place.


def size_of(alert: GapAlert) -> float:
    """How far its estimate is from that of a sound robot, which is 1 for a ratio."""
    return abs(alert.estimate - (0.0 if alert.unit else 1.0))


class Guard(Node):
    def __init__(self) -> None:
        super().__init__("safety_guard")
        self._status, self._status_at = GapStatus(), -math.inf
        self._command, self._command_at = Twist(), -math.inf
        self._stopped_by = ""  # An error holds the base until someone resets this.
        self._released: dict[Fault, float] = {}  # The errors under which it may creep, by size.
        self._period = 1 / self.declare_parameter("rate", RATE).value
        self._share, self._reason = 0.0, ""
        self._output = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(GapStatus, "gap_monitor/status", self._on_status, 10)
        self.create_subscription(Twist, "cmd_vel_in", self._on_command, 1)
        self.create_service(Trigger, "~/reset", self._reset)
        # The steady clock goes on if a simulator's stops.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(self._period, self._publish, clock=steady)

    def allowed(self, now: float) -> tuple[float, str]:
        """The share of the commanded speed, and why."""
        if self._stopped_by:
            return 0.0, f"stopped until reset: {self._stopped_by}"
        if now - self._status_at > STATUS_TIMEOUT:
            return 0.0, "stopped: the monitor is silent"
        if self._status.state not in SEEING:
            return 0.0, f"stopped: the monitor is {self._status.state}"
        alerts = [alert for alert in self._status.alerts if alert.level != "info"]
        # Beside a fault of the robot, the state is "gap" even while the monitor is blind.
        if causes := [a.cause for a in alerts if a.kind == "data" and a.cause != "disk"]:
            return 0.0, f"stopped: the monitor cannot see: {', '.join(causes)}"
        if causes := [alert.cause for alert in alerts]:
            return SLOW, f"slowed: {', '.join(causes)}"
        return 1.0, "free"

    def _errors(self) -> dict[Fault, GapAlert]:
        """The robot's open errors. Those of the data stop it only while they last."""
        errors = [a for a in self._status.alerts if a.level == "error" and a.kind != "data"]
        return {(alert.id, alert.cause, alert.where): alert for alert in errors}

    def _on_status(self, status: GapStatus) -> None:
        self._status, self._status_at = status, time.monotonic()
        errors = self._errors()
        self._released = {key: size for key, size in self._released.items() if key in errors}
        messages = [
            alert.message
            for key, alert in errors.items()
            if key not in self._released or size_of(alert) > GROWTH * self._released[key]
        ]
        self._stopped_by = self._stopped_by or "; ".join(messages)

    def _on_command(self, command: Twist) -> None:
        self._command, self._command_at = command, time.monotonic()

    def _reset(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        """A base at rest cannot show that its fault is gone, so it may then creep."""
        self._stopped_by = ""
        self._released = {key: size_of(alert) for key, alert in self._errors().items()}
        response.success, response.message = True, self.allowed(time.monotonic())[1]
        return response

    def _publish(self) -> None:
        now, step = time.monotonic(), self._period / RAMP_TIME
        target, reason = self.allowed(now)
        self._share = min(max(target, self._share - step), self._share + step)
        if reason != self._reason:
            self._reason = reason
            self.get_logger().info(reason)
        share = self._share if now - self._command_at < COMMAND_TIMEOUT else 0.0
        output = Twist()
        for part in "linear", "angular":
            for axis in "xyz":
                value = getattr(getattr(self._command, part), axis)
                setattr(getattr(output, part), axis, share * value if share else 0.0)
        self._output.publish(output)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Guard())
