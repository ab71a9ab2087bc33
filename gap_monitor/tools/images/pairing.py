"""Which simulated picture shows the same view as which real one."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from gap_monitor.io.pictures import picture_files


class Domain(Enum):
    SIM = auto()
    REAL = auto()


class PictureFile(NamedTuple):
    root: Path
    name: str  # The path below the root, with forward slashes.

    @property
    def path(self) -> Path:
        return self.root / self.name


class Pairing(NamedTuple):
    pairs: list[tuple[PictureFile, PictureFile]]  # Simulated and real.
    sim_only: list[PictureFile]
    real_only: list[PictureFile]
    ambiguous: list[str]  # Names that both sides have, and that either side has more than once.


def pair_pictures(sim: Path, real: Path) -> Pairing:
    """Pair the pictures that have the same relative path, ignoring suffix and letter case.

    If ``sim`` and ``real`` are both single files, they are a pair whatever their names.
    """
    sim_files, real_files = _list_pictures(sim), _list_pictures(real)
    if not sim.is_dir() and not real.is_dir():
        return Pairing([(sim_files[0], real_files[0])], sim_only=[], real_only=[], ambiguous=[])
    pairing = Pairing([], sim_only=sim_files, real_only=real_files, ambiguous=[])
    # The strict rules go first, so that a.png beside a.jpg still finds its exact partner.
    for key in (str, _without_suffix, _normalized):
        pairing = _pair_more(pairing, key)
    return pairing


def _pair_more(pairing: Pairing, key: Callable[[str], str]) -> Pairing:
    """Pair the still unpaired pictures whose ``key(name)`` occurs exactly once on each side."""
    sim, real = _group_by(pairing.sim_only, key), _group_by(pairing.real_only, key)
    pairs = list(pairing.pairs)
    ambiguous = []
    for name in sorted(sim.keys() & real.keys()):
        if len(sim[name]) == len(real[name]) == 1:
            pairs.append((sim.pop(name)[0], real.pop(name)[0]))
        else:
            ambiguous.append(name)
    return Pairing(
        pairs=sorted(pairs),
        sim_only=sorted(chain.from_iterable(sim.values())),
        real_only=sorted(chain.from_iterable(real.values())),
        ambiguous=ambiguous,
    )


def _group_by(files: list[PictureFile], key: Callable[[str], str]) -> dict[str, list[PictureFile]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file.name)].append(file)
    return groups


def _list_pictures(path: Path) -> list[PictureFile]:
    root = path if path.is_dir() else path.parent
    return [PictureFile(root, file.relative_to(root).as_posix()) for file in picture_files(path)]


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] or name


def _normalized(name: str) -> str:
    """The name without its suffix, case-folded and in Unicode form NFC.

    macOS writes an accent as a separate character, which NFC joins to its letter.
    """
    return unicodedata.normalize("NFC", _without_suffix(name)).casefold()
