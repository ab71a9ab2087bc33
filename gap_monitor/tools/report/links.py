"""How a page leads to a replay."""

import shlex
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from gap_monitor.recording.records_file import GONE_SCHEME
from gap_monitor.utils.errors import printable


class ReplayLink(NamedTuple):
    text: str
    href: str = ""  # Empty if it is no link.
    command: str = ""  # What opens the replay, if it is a file.


def replay_link(uri: str, page: Path) -> ReplayLink:
    """A record may come from anyone, so only an address that runs no script becomes a link.

    A replay in the page's folder gets a relative link, which holds when that folder is copied.
    """
    if uri.startswith(f"{GONE_SCHEME}://"):
        return ReplayLink("replay is gone")
    if uri.startswith(("https://", "http://")):
        return ReplayLink("replay", uri)
    if not uri.startswith("file:///"):
        return ReplayLink(uri)
    file = Path(unquote(uri.removeprefix("file://"), errors="surrogateescape"))
    if file.is_relative_to(folder := page.absolute().parent):
        uri = f"./{quote(bytes(file.relative_to(folder)))}"
    command = f"gap-monitor view {shlex.quote(printable(str(file)))}"
    return ReplayLink("replay", uri, command if file.suffix == ".mcap" else "")
