"""Which simulated picture shows the same scene as which real one."""

import unicodedata
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from gap_monitor.io.pictures import picture_files


class Picture(NamedTuple):
    root: Path
    name: str  # Below the root, with forward slashes.

    @property
    def path(self) -> Path:
        return self.root / self.name


class Pairing(NamedTuple):
    pairs: list[tuple[Picture, Picture]]
    sim_only: list[Picture]
    real_only: list[Picture]
    ambiguous: list[str]


def pair_up(sim: Path, real: Path) -> Pairing:
    """Equal relative paths are pairs, whatever their suffix and case. So are two single files."""
    sims, reals = _listed(sim), _listed(real)
    if not sim.is_dir() and not real.is_dir():
        return Pairing([(sims[0], reals[0])], [], [], [])
    pairs = []
    # The strict rules go first, so that a.png beside a.jpg still finds its own partner.
    for key in (str, _stem, _folded):
        ours: dict[str, list[Picture]] = defaultdict(list)
        theirs: dict[str, list[Picture]] = defaultdict(list)
        for groups, pictures in ((ours, sims), (theirs, reals)):
            for picture in pictures:
                groups[key(picture.name)].append(picture)
        shared = sorted(ours.keys() & theirs.keys())
        for name in shared:
            if len(ours[name]) == len(theirs[name]) == 1:
                pairs.append((ours.pop(name)[0], theirs.pop(name)[0]))
        sims, reals = (sorted(chain(*groups.values())) for groups in (ours, theirs))
    return Pairing(sorted(pairs), sims, reals, [name for name in shared if name in ours])


def _listed(path: Path) -> list[Picture]:
    root = path if path.is_dir() else path.parent
    return [Picture(root, file.relative_to(root).as_posix()) for file in picture_files(path)]


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _folded(name: str) -> str:
    # macOS writes an accent as a character of its own.
    return unicodedata.normalize("NFC", _stem(name)).casefold()
