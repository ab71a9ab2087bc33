"""From logs to a better simulator: fitting, training ranges, test motions and what-ifs."""
