"""The state of an unfinished training, as plain arrays, from which the same command goes on."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import FileKind, head_of
from gap_monitor.utils.output import OutputFile

FILE = "checkpoint.npz"
#: The first entry of the file. It holds the digest of all that the training depends on.
_FINGERPRINT = "gap_monitor.checkpoint.1"
_ROUNDS = "rounds"
_KIND = FileKind("checkpoint", lambda path: b"gap_monitor.checkpoint." in head_of(path))


class Checkpoint:
    """The checkpoint in a folder. Raises ``InputError`` if it is damaged, or of another training.

    Attributes:
        rounds: How many rounds were done when it was saved; 0 if there is none.
        arrays: The trim, the weights and the optimizers' state at that time, by name.
    """

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._file = OutputFile.claim(folder / FILE, _KIND)
        self._fingerprint = fingerprint
        self.rounds = 0
        self.arrays: dict[str, Any] = {}
        if (path := self._file.path).exists():
            try:
                with np.load(path, allow_pickle=False) as stored:
                    self.arrays = dict(stored)
                is_same = str(self.arrays.pop(_FINGERPRINT, "")) == fingerprint
                self.rounds = int(self.arrays.pop(_ROUNDS))
            except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
                raise InputError(f"{path} is damaged; delete it to start anew") from None
            if not is_same:
                raise InputError(
                    f"{path} is from an unfinished training with other inputs or options. Repeat "
                    "that command to finish it, or delete the file, or choose another folder"
                )

    def save(self, rounds: int, arrays: Mapping[str, Any]) -> None:
        entries = {_FINGERPRINT: self._fingerprint, _ROUNDS: rounds, **arrays}
        with self._file.writing() as draft, draft.open("wb") as file:
            np.savez(file, **entries)

    def delete(self) -> None:
        self._file.path.unlink(missing_ok=True)
