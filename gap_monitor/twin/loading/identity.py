"""What identifies a model: the content of every file that its compiled form comes from.

The files are hashed rather than MuJoCo's arrays, whose layout and last digits change with MuJoCo's
version and the CPU.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import mujoco

from gap_monitor.twin.loading.source import ModelSource, included_files, read_source
from gap_monitor.utils.files import digest

#: Elements whose file MuJoCo reads while it parses, so that the spec does not name it.
_PARSED_FILE = re.compile(rb"<(model|flexcomp)\s[^>]*?file\s*=\s*[\"']([^\"']+)")


@dataclass(frozen=True)
class ModelIdentity:
    """Hashes that depend on neither the files' places nor their line endings."""

    xml_hash: str = ""  # Of the model's XML and all that it includes.
    #: Of each other file, by a name such as ``mesh foot``. Meshes that are only drawn have none.
    asset_hashes: dict[str, str] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    @property
    def hash(self) -> str:
        return digest([self.xml_hash, self.asset_hashes]) if self.asset_hashes else self.xml_hash


def identify(main: ModelSource, spec: mujoco.MjSpec) -> ModelIdentity:
    """The identity of a model whose assets have been resolved."""
    includes = included_files(main)
    sources = [main, *map(read_source, includes)]
    assets = {f"mesh {mesh.name}": Path(mesh.file) for mesh in spec.meshes}
    for each in spec.hfields:
        assets[f"height field {each.name or Path(each.file).stem}"] = Path(each.file)
    assets |= _parsed_files(sources, main.folder / spec.meshdir)
    assets = {name: path for name, path in assets.items() if path.is_file()}
    return ModelIdentity(
        xml_hash=_hash(source.content for source in sources),
        asset_hashes={name: _hash([path.read_bytes()]) for name, path in assets.items()},
        files=(*includes, *assets.values()),
    )


def _parsed_files(sources: list[ModelSource], mesh_folder: Path) -> Iterator[tuple[str, Path]]:
    """The name and path of each attached model, with all that it reads, and of each flex's mesh."""
    pending, seen = list(sources), set[Path]()
    while pending:
        source = pending.pop(0)
        for element, name in _PARSED_FILE.findall(source.content):
            for folder in (sources[0].folder, source.folder, mesh_folder):
                path = (folder / name.decode(errors="replace")).resolve()
                if not path.is_file() or path in seen:
                    continue
                files = [path]
                if element == b"model":
                    files += included_files(read_source(path))
                    pending += map(read_source, files)
                for file in files:
                    seen.add(file)
                    yield f"file {len(seen)}, {file.name}", file


def _hash(contents: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for content in contents:
        total.update(content.replace(b"\r\n", b"\n"))
    return total.hexdigest()
