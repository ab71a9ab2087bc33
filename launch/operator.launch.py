"""The console and rviz for running monitors: ros2 launch gap_monitor operator.launch.py."""

import atexit
import re
import shutil
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

ARGUMENTS = {
    "namespace": ("", "The namespace of the robot to show first; the console finds the others"),
    "frame": ("base_link", "rviz's fixed frame; odom for a robot whose position is measured"),
    "rviz": ("true", "Whether to open rviz"),
    "rqt": ("true", "Whether to open the console"),
    "plots": ("false", "Whether to open rqt_plot and rqt_robot_monitor too"),
    "aggregator": ("true", "Whether to start a diagnostic aggregator; false if one runs already"),
}


def perspective(views, namespace):
    """rqt_plot takes only absolute topics, so they are moved into the namespace in a copy."""
    if not re.fullmatch(r"[\w/]*", namespace, re.ASCII):
        raise ValueError(f"{namespace!r} is no namespace: use letters, digits, _ and /")
    folder = Path(tempfile.mkdtemp(prefix="gap_monitor_"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = folder / "gap_monitor.perspective"
    prefix = f"/{namespace}".rstrip("/")
    copy.write_text((views / copy.name).read_text().replace("'/gap_", f"'{prefix}/gap_"))
    return str(copy)


def programs(context):
    views = Path(get_package_share_directory("gap_monitor"), "views")
    namespace = LaunchConfiguration("namespace").perform(context).strip("/")
    shown_first = ["--args", "--show", namespace] if namespace else []
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace or None,
            arguments=["-d", str(views / "gap_monitor.rviz"), "-f", LaunchConfiguration("frame")],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
        Node(
            package="rqt_gui",
            executable="rqt_gui",
            # rqt remembers for a day which plugins there are, and would not find a new one.
            arguments=["--force-discover", "--standalone", "gap_monitor/Console", *shown_first],
            condition=IfCondition(LaunchConfiguration("rqt")),
        ),
        Node(
            package="rqt_gui",
            executable="rqt_gui",
            arguments=["--perspective-file", perspective(views, namespace)],
            condition=IfCondition(LaunchConfiguration("plots")),
        ),
        Node(
            package="diagnostic_aggregator",
            executable="aggregator_node",
            parameters=[str(views / "aggregator.yaml")],
            condition=IfCondition(LaunchConfiguration("aggregator")),
        ),
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=programs)])
