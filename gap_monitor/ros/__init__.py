"""Everything that needs a ROS 2 installation."""
