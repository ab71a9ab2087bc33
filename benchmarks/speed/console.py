"""What an open console costs the node, and whether its own memory stays flat.

To run the console with no screen: python -m benchmarks.speed.console [ROS ARGS]
"""

import os
import signal

import numpy as np
import rclpy

from benchmarks.speed import robots
from benchmarks.speed.live_node import cpu_shares, start_beside_empty_node
from benchmarks.speed.processes import NAMESPACE, open_bench, resident_mb

#: The console is open for this many times ``--seconds``, and closed for once that at each end.
OPEN_PERIODS = 10
#: s. The Go1 lies passive for a moment once a minute, and the console must not be closed then.
PAST_STANDING_UP = 10


def measure_console(options, folder):
    """An empty node on the same topics shows how the computer's own speed drifts meanwhile."""
    with open_bench(folder) as bench:
        _monitor, (empty_node, node, _worker) = start_beside_empty_node(bench, robots.LeggedRobot)
        pids = [node, empty_node]
        bench.spin_for(PAST_STANDING_UP)

        before = cpu_shares(bench, pids, options.seconds)
        console = bench.start("benchmarks.speed.console")
        opened, memory = [], []
        for _ in range(OPEN_PERIODS):
            opened.append(cpu_shares(bench, [*pids, console.pid], options.seconds))
            memory.append(f"{resident_mb(console.pid):.1f}")
        console.stop()
        after = cpu_shares(bench, pids, options.seconds)

        (node, empty, console_share), closed = np.mean(opened, axis=0), (before + after) / 2
        yield (
            f"the node takes {node / closed[0]:.3f} times its CPU with the console closed "
            f"({before[0]:.1%} before, {node:.1%} open, {after[0]:.1%} after), "
            f"and the empty node {empty / closed[1]:.3f} times"
        )
        yield f"the console takes {console_share:.0%} of a core; MB over time: {', '.join(memory)}"
        yield f"it last showed: {console.output().strip()}"


def main():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from python_qt_binding.QtWidgets import QApplication

    from gap_monitor.ros.console.widget import ConsoleWidget

    application = QApplication([])
    rclpy.init()
    signal.signal(signal.SIGINT, lambda *_: application.quit())
    console = ConsoleWidget([NAMESPACE])
    console.show()
    application.exec_()
    print(console.banner.word.text(), f"and {len(console.plot.real.get_xdata())} points")
    console.shut_down()


if __name__ == "__main__":
    main()
