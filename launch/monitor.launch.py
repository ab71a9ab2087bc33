"""The monitor: ros2 launch gap_monitor monitor.launch.py config:=FILE."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

ARGUMENTS = {
    "config": (None, "The robot's YAML config"),
    "namespace": ("", "Namespace of the node, its topics and the config's relative topics"),
    "baseline": ("", "A file from gap-monitor baseline; without one the monitor learns its own"),
    "out": ("", "Folder for records and replays; default: ~/.ros/gap_monitor/<name>"),
    "relearn": ("false", "Whether to ignore the baseline that the last run learned"),
    "use_sim_time": ("false", "Whether the robot is a simulator that publishes /clock"),
    "allow_code": ("false", "Whether to load Python code that the config names"),
}


def monitor(context):
    def text(name):
        return LaunchConfiguration(name).perform(context)

    def flag(name):
        return IfCondition(LaunchConfiguration(name)).evaluate(context)

    arguments = ["run", text("config")]
    arguments += [f"--{name}={text(name)}" for name in ("baseline", "out") if text(name)]
    if flag("allow_code"):
        arguments.append("--allow-code")
    if flag("relearn"):
        arguments.append("--relearn")
    return [
        Node(
            package="gap_monitor",
            executable="gap-monitor",
            namespace=text("namespace") or None,
            arguments=arguments,
            parameters=[{"use_sim_time": flag("use_sim_time")}],
            output="screen",
        )
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=monitor)])
