"""``python -m gap_monitor``."""

from gap_monitor.cli.main import main

raise SystemExit(main())
