"""What the command-line tools do, one folder for each. ``cli`` has their arguments."""
