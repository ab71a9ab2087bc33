"""What the operator asks for. Requests travel in frames, so a replay has them too."""

import json
from typing import Any

from gap_monitor.config.episodes import END_WORDS, MAX_ID

START, END, PAUSE, RESUME, RELEARN = "start", "end", "pause", "resume", "relearn"
ACKNOWLEDGE, ACCEPT = "acknowledge", "accept"
#: The node's own, when it is behind and when it no longer is.
SPARE = "spare"


def request(action: str, value: Any = None) -> str:
    return json.dumps([action, value])


def case_request(said: str) -> str:
    """For a text on the episodes' topic."""
    said = said.strip()[:MAX_ID]
    return request(END, said.lower()) if said.lower() in END_WORDS else request(START, said)
