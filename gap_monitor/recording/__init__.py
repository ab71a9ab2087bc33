"""The output folder: episode records, replays, and what is kept for the next start."""
