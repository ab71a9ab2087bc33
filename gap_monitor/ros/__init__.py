"""The node and the other programs on the ROS graph. No other package imports ROS."""
