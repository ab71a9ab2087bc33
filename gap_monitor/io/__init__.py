"""Reading the outside world: serialized messages, their synchronization, logs and pictures."""
