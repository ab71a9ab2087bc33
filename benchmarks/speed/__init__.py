"""What the monitor costs in time and memory, and what it survives. ``__main__`` lists the parts."""
