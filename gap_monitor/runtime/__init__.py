"""Running in real time: the worker process for slow jobs, and load shedding."""
