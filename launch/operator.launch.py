"""The console and rviz for running monitors: ros2 launch gap_monitor operator.launch.py."""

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


def rqt(plugin, arguments, enabled_by):
    """One plugin in a window. rqt remembers its plugins for a day, and would not find a new one."""
    return Node(
        package="rqt_gui",
        executable="rqt_gui",
        arguments=["--force-discover", "--standalone", plugin, "--args", *arguments],
        condition=IfCondition(LaunchConfiguration(enabled_by)),
    )


def programs(context):
    views = Path(get_package_share_directory("gap_monitor"), "views")
    namespace = LaunchConfiguration("namespace").perform(context).strip("/")
    tick = f"/{namespace}".rstrip("/") + "/gap_monitor/tick"
    return [
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace or None,
            arguments=["-d", str(views / "gap_monitor.rviz"), "-f", LaunchConfiguration("frame")],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
        rqt("gap_monitor/Console", ["--show", namespace] if namespace else [], "rqt"),
        rqt("rqt_plot/Plot", [f"{tick}/observed[0]", f"{tick}/predicted[0]"], "plots"),
        rqt("rqt_robot_monitor/RobotMonitor", [], "plots"),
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
