"""Reading CSV logs and bags, and writing and reading the monitor's own replays."""
