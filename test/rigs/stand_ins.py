"""Reading a stand-in robot's messages as a log."""

from gap_monitor.demo.robots import simulate
from gap_monitor.io.logs.message_log import StreamLog


def simulated_log(setup, plant, seconds):
    """The plant is simulated as the log is read, so it keeps pace with the frames."""
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout)
