"""The policy check over ROS 2, on the Go1 stand-in of test/rigs/go1.py, joined at random moments.

One monitor stays for the whole healthy run, while others come and go. Then one joint's action scale
is 20% off from the start. It runs in real time, so it needs an idle computer.

Usage: python -m benchmarks.go1_live [SECONDS] [SEED]
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

import rclpy
from rclpy.qos import qos_profile_sensor_data

from gap_monitor.ros import environment
from gap_monitor.ros.process import message_class
from rigs import go1
from rigs.live import Graph

#: s between which the stand-in runs alone, before the first monitor joins.
HEAD_START_RANGE = (5, 15)
#: s between which a visiting monitor stays.
VISIT_RANGE = (5, 12)
#: s before the end after which no visit begins, so that the longest one still fits.
LAST_VISIT_MARGIN = 15
#: s of the run with the wrong action scale.
FAULTY_SECONDS = 40


def start_stand_in(graph, seed, fault_arguments):
    ros_arguments = ["--ros-args", "-r", f"__ns:={graph.namespace}"]
    graph.start(sys.executable, go1.__file__, seed, *fault_arguments, *ros_arguments)


def subscribe_idly(name):
    """A node that subscribes to all of the stand-in's topics, as it waits for subscribers."""
    node = rclpy.create_node(f"{name}_idle")  # It is never spun, so no callback runs.
    for topic, type_name in go1.Go1.TOPICS.items():
        node.create_subscription(
            message_class(type_name), f"/{name}/{topic}", lambda _: None, qos_profile_sensor_data
        )
    return node


def start_monitor(graph, robot_namespace):
    """It reads the robot's topics, and publishes in the graph's namespace."""
    remaps = []
    for topic in go1.Go1.TOPICS:
        remaps += ["-r", f"{topic}:={robot_namespace}/{topic}"]
    settings = [f"--set={override}" for override in go1.OVERRIDES]
    return graph.tool("run", go1.CONFIG, *settings, f"--out={graph.folder}", ros=remaps)


def visit(graph, robot_namespace, seconds):
    process = start_monitor(graph, robot_namespace)
    graph.until(lambda: graph.listener.tick.time > seconds)
    graph.interrupt(process)


def print_alerts(graph):
    alerts = [
        f"{alert['cause']} at {alert['start']:.1f} s "
        f"({alert['where']}, {alert['estimate'] or 0:.2f})"
        for alert in graph.alerts
    ]
    seconds = graph.listener.tick.time
    print(f"{graph.namespace}: {seconds:.0f} s, {alerts or 'no alerts'}", flush=True)


def watch(node, folder, rng, *, name, seconds, fault_arguments=()):
    """Run one stand-in under a monitor that stays and others that visit, and print their alerts."""
    namespace = f"/{name}"
    resident = Graph(node, namespace, folder)
    visitors = []
    idle_node = subscribe_idly(name)
    try:
        start_stand_in(resident, rng.randrange(1000), fault_arguments)
        time.sleep(rng.uniform(*HEAD_START_RANGE))
        resident_monitor = start_monitor(resident, namespace)
        resident.until(lambda: resident.listener.ticks)
        while resident.listener.tick.time < seconds - LAST_VISIT_MARGIN:
            visitors.append(Graph(node, f"{namespace}_{len(visitors)}", folder))
            visit(visitors[-1], namespace, rng.uniform(*VISIT_RANGE))
        resident.until(lambda: resident.listener.tick.time > seconds)
        resident.interrupt(resident_monitor)
    finally:
        for graph in (resident, *visitors):
            graph.close()
        idle_node.destroy_node()
    for graph in (resident, *visitors):
        print_alerts(graph)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", nargs="?", type=float, default=300, help="of the healthy run")
    parser.add_argument("seed", nargs="?", type=int, default=0)
    args = parser.parse_args()

    rng = random.Random(args.seed)
    environment.isolate()  # ROS reads the environment in init.
    rclpy.init()
    node = rclpy.create_node("benchmark")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        watch(node, folder, rng, name="healthy", seconds=args.seconds)
        fault = ("action_scale", 0)  # The cause, and the s at which it starts.
        watch(node, folder, rng, name="scaled", seconds=FAULTY_SECONDS, fault_arguments=fault)


if __name__ == "__main__":
    main()
