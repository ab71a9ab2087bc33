"""The type of JSON where it enters or leaves the process: files, and the output of ``--json``."""

from typing import Any

#: A parsed JSON object. Use it at a file or in printed output, and a dataclass everywhere else.
JsonObject = dict[str, Any]
