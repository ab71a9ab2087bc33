"""The monitor's tick, how a monitor is built, and what it reports of itself."""
