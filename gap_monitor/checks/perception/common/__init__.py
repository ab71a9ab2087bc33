"""What range sensors and cameras share: feeds, judges, baselines and the poses of the robot."""
