"""The bytes of a model, their text, and the files that they include."""

import re
from pathlib import Path
from typing import NamedTuple

from gap_monitor.utils.files import encoding_of, read_bytes

#: The size limit, in bytes, of one model file or of the text on the model's topic.
MAX_BYTES = 64 << 20

#: This pattern defines which files the hash covers, and stored results cite that hash. It also
#: matches an include that is commented out, so replacing it with a parser would change hashes.
_HASHED_INCLUDE = re.compile(rb"<include\s[^>]*?file\s*=\s*[\"']([^\"']+)")


class ModelSource(NamedTuple):
    content: bytes
    folder: Path  # The folder that relative paths in ``content`` start from.

    @property
    def encoding(self) -> str:
        return encoding_of(self.content)

    def text(self) -> str:
        return self.content.decode(self.encoding, errors="replace")


def read_source(path: Path) -> ModelSource:
    return ModelSource(read_bytes("model", path, MAX_BYTES), path.parent)


def included_files(main: ModelSource) -> list[Path]:
    """The files that a model includes, at any depth."""
    files: list[Path] = []
    pending = [main]
    while pending:
        source = pending.pop(0)
        for name in _HASHED_INCLUDE.findall(source.content):
            for folder in (main.folder, source.folder):
                path = (folder / name.decode(errors="replace")).resolve()
                if path.is_file() and path not in files:
                    files.append(path)
                    pending.append(read_source(path))
    return files
