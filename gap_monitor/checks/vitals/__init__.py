"""The checks that need no baseline: a fall, dead readings, and commands that go unanswered."""
