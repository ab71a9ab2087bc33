"""The policy check over ROS 2, on the Go1 stand-in of test/go1.py, joined at random moments.

One monitor stays for the whole healthy run, while others come and go. Then one joint's action scale
is 20% off from the start. Usage: python benchmarks/go1_live.py [SECONDS] [SEED]
"""

import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from gap_monitor.ros import environment

environment.isolate()

import rclpy
from rclpy.qos import qos_profile_sensor_data

from gap_monitor.ros.process import message_class
from rigs import go1
from rigs.live import Graph


def monitor(graph, robot, folder):
    """It reads the robot's topics, and publishes in a namespace of its own."""
    remaps = [word for topic in go1.Go1.TOPICS for word in ("-r", f"{topic}:={robot}/{topic}")]
    settings = [f"--set={entry}" for entry in go1.OVERRIDES]
    return graph.tool("run", go1.CONFIG, *settings, f"--out={folder}", ros=remaps)


def watch(node, folder, name, fault, seconds, rng):
    robot, graphs = f"/{name}", []
    first = Graph(node, robot, folder)
    idle = rclpy.create_node(f"{name}_idle")  # The stand-in starts once it has subscribers.
    for topic, kind in go1.Go1.TOPICS.items():
        idle.create_subscription(
            message_class(kind), f"{robot}/{topic}", print, qos_profile_sensor_data
        )
    try:
        first.start(
            sys.executable,
            go1.__file__,
            rng.randrange(1000),
            *fault,
            "--ros-args",
            "-r",
            f"__ns:={robot}",
        )
        time.sleep(rng.uniform(5, 15))
        staying = monitor(first, robot, folder)
        first.until(lambda: first.listener.ticks)
        while first.listener.tick.time < seconds - 15:
            graphs.append(own := Graph(node, f"{robot}_{len(graphs)}", folder))
            stay, process = rng.uniform(5, 12), monitor(own, robot, folder)
            own.until(lambda: own.listener.tick.time > stay)  # noqa: B023
            own.interrupt(process)
        first.until(lambda: first.listener.tick.time > seconds)
        first.interrupt(staying)
    finally:
        for graph in (first, *graphs):
            graph.close()
    for graph in (first, *graphs):
        alerts = [
            f"{a['cause']} at {a['start']:.1f} s ({a['where']}, {a['estimate'] or 0:.2f})"
            for a in graph.alerts
        ]
        print(
            f"{graph.namespace}: {graph.listener.tick.time:.0f} s, {alerts or 'no alerts'}",
            flush=True,
        )


if __name__ == "__main__":
    rng = random.Random(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
    rclpy.init()
    with tempfile.TemporaryDirectory() as scratch:
        listening = rclpy.create_node("benchmark")
        watch(
            listening,
            Path(scratch),
            "healthy",
            [],
            float(sys.argv[1]) if sys.argv[1:] else 300,
            rng,
        )
        watch(listening, Path(scratch), "scaled", ["action_scale", 0], 40, rng)
