"""Stand-in robots. They share no code with the monitor, which never learns their faults."""
