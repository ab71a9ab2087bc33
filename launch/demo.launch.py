"""The monitor and a stand-in robot, on this computer only and in a ROS domain of their own."""

import os

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    LogInfo,
    SetEnvironmentVariable,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

ARGUMENTS = {
    "robot": ("arm", "The stand-in robot"),
    "fault": ("", "A cause to plant, or none; default: the robot's usual one"),
    "fault_at": ("35", "Seconds until the fault; the monitor first has to learn its baseline"),
    "seed": ("0", "Picks the unit and its goals"),
    "namespace": ("", "Namespace of both nodes"),
    "domain_id": ("77", "The ROS domain; choose one that no real robot uses"),
}


def generate_launch_description():
    values = {name: LaunchConfiguration(name) for name in ARGUMENTS}
    share = FindPackageShare("gap_monitor")
    if os.environ.get("ROS_DISTRO") == "humble":
        local = SetEnvironmentVariable("ROS_LOCALHOST_ONLY", "1")
    else:
        local = SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
            local,
            SetEnvironmentVariable("ROS_STATIC_PEERS", ""),
            SetEnvironmentVariable("ROS_DOMAIN_ID", values["domain_id"]),
            LogInfo(msg=["To see the demo's topics: export ROS_DOMAIN_ID=", values["domain_id"]]),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource([share, "/launch/monitor.launch.py"]),
                launch_arguments=[
                    ("config", [share, "/config/", values["robot"], ".yaml"]),
                    ("relearn", "true"),
                ],
            ),
            Node(
                package="gap_monitor",
                executable="gap-monitor",
                exec_name="stand-in",
                namespace=values["namespace"],
                arguments=[
                    "stand-in",
                    values["robot"],
                    ["--fault=", values["fault"]],
                    ["--fault-at=", values["fault_at"]],
                    ["--seed=", values["seed"]],
                ],
                output="screen",
            ),
        ]
    )
