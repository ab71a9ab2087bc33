"""Reading recordings as samples and frames: bags, CSV files and LeRobot datasets."""
