"""What flows into the monitor: signal layouts, frames, goals, modes and operator requests."""
