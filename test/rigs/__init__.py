"""Test robots, logs and other set-up that tests and benchmarks share."""
