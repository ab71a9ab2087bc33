"""The one way in which a command writes a file, or a set of files in a folder.

A command *claims* its output before it does the work. That refuses one of the command's inputs, a
file of another kind, and a place that cannot be written. The output is then written in a draft, and
takes the old one's place whole or not at all, with the old one's permissions.

Earlier versions are numbered as GNU ``cp --backup`` does it: ``NAME.~1~``, ``NAME.~2~`` and so on.
"""

import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gap_monitor.utils.drafts import clear_drafts, draft_in, exclusive_in
from gap_monitor.utils.errors import InputError
from gap_monitor.utils.file_kinds import FileKind

#: In an ``OutputFolder``, the earlier versions are the subfolders ``earlier.~N~``.
EARLIER = "earlier"
#: The permissions of a draft that no other user needs, since it may replace a private file.
_PRIVATE = 0o700
#: The subfolder of a draft with the new files. Its name says how far their move has come.
_WRITING, _RETIRING, _INSTALLING = "writing", "retiring", "installing"
#: In a draft: the subfolder that takes the old files, and the list of the names to replace.
_RETIRED, _MEMBERS = "retired", "members.json"


@dataclass(frozen=True)
class OutputFile:
    """A file that may be written. Get one from ``claim``. All methods raise ``InputError``."""

    path: Path
    kind: FileKind
    inputs: tuple[Path, ...] = ()
    keep: int = 0

    @classmethod
    def claim(
        cls, path: Path, kind: FileKind, inputs: Iterable[Path] = (), keep: int = 0
    ) -> "OutputFile":
        """Make sure that a file of ``kind`` may and can be written at ``path``. Writes nothing.

        Args:
            path: May also be a pipe, a terminal or ``/dev/stdout``. A symbolic link is followed.
            kind: An existing file must be of this kind, or empty.
            inputs: What the command reads. A folder stands for all that is in it.
            keep: How many earlier versions stay beside the file.
        """
        output = cls(path, kind, tuple(inputs), keep)
        with _explained(path):
            if not _is_stream(path):
                output._refuse_to_replace()
                _probe(_resolved(path).parent)
        return output

    def write_text(self, text: str) -> Path | None:
        """Write the file as UTF-8. Returns where the earlier version is, if one was kept."""
        before = earlier_versions(self.path) if self.keep else []
        with self.writing() as draft:
            draft.write_bytes(text.encode(errors="replace"))
        after = earlier_versions(self.path) if self.keep else []
        return after[-1] if after != before else None

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a path to write to. That file becomes the output if no exception is raised."""
        with _explained(self.path):
            if _is_stream(self.path):
                with tempfile.NamedTemporaryFile() as spool:
                    yield Path(spool.name)
                    with open(spool.name, "rb") as source, self.path.open("ab") as stream:
                        shutil.copyfileobj(source, stream)
                return
            target = _resolved(self.path)
            with workspace_in(target.parent, _PRIVATE) as draft:
                new = draft / _WRITING
                yield new
                self._refuse_to_replace()  # A file may have appeared during the work.
                _copy_permissions(target, new)
                _sync(new)  # Without this, a power cut could leave an empty file.
                if self.keep and target.exists() and target.read_bytes() != new.read_bytes():
                    _sync(shutil.copy2(target, draft / _RETIRED))
                    (draft / _RETIRED).rename(_next_version(target))
                new.replace(target)
            _sync(target.parent)
            self._prune()

    def set_aside(self) -> Path | None:
        """Make the file an earlier version, and return where that is. None if there is no file."""
        target = _resolved(self.path)
        with _explained(self.path):
            if not target.exists():
                return None
            self._refuse_to_replace()
            kept = target.rename(_next_version(target))
            self._prune()
        return kept

    def _refuse_to_replace(self) -> None:
        path, noun = self.path, self.kind.noun
        if not path.exists():
            return
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file for the {noun}")
        if not (path.is_file() and (not path.stat().st_size or self.kind.recognizes(path))):
            role = ": it is an input of this command" if is_input(path, self.inputs) else ""
            raise InputError(f"{path} exists and is no {noun}{role}; choose another name")
        refuse_input(path, self.inputs)
        _refuse_read_only(path)

    def _prune(self) -> None:
        for old in earlier_versions(self.path)[: -self.keep] if self.keep else []:
            if old.is_file() and self.kind.recognizes(old) and not is_input(old, self.inputs):
                old.unlink()


@dataclass(frozen=True)
class OutputFolder:
    """Files and subfolders that are replaced together. All else in their folder stays as it is.

    Get one from ``claim``. All methods raise ``InputError``.
    """

    path: Path
    noun: str
    members: tuple[str, ...]
    is_ours: Callable[[Path], bool]
    inputs: tuple[Path, ...]
    keep: int

    @classmethod
    def claim(
        cls,
        path: Path,
        noun: str,
        members: Sequence[str],
        is_ours: Callable[[Path], bool],
        inputs: Iterable[Path] = (),
        keep: int = 1,
    ) -> "OutputFolder":
        """Make sure that the members may and can be written in ``path``. Writes nothing.

        Args:
            path: The folder, which need not exist.
            noun: What the members make up, for messages, such as "fit".
            members: The names of all files and subfolders that the command ever writes there.
            is_ours: Whether the member at a path, which exists, came from this command.
            inputs: What the command reads. A folder stands for all that is in it.
            keep: How many earlier sets of members stay, in subfolders. At least 1.
        """
        output = cls(path, noun, tuple(members), is_ours, tuple(inputs), keep)
        with _explained(path):
            _probe(path)
            output._refuse_to_replace()
        return output

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder to write members in. They replace all old members, on success.

        Old and new members are never in the folder together. If the process is killed while it
        moves them, ``clear_leftovers`` or the next claim completes the move.
        """
        with _explained(self.path):
            with workspace_in(self.path, _PRIVATE) as draft:
                new = draft / _WRITING
                new.mkdir()
                yield new
                self._refuse_to_replace()
                (draft / _MEMBERS).write_text(json.dumps(self.members))
                for entry in list(new.rglob("*")):
                    _copy_permissions(self.path / entry.relative_to(new), entry)
                    _sync(entry)
                _sync(draft / _MEMBERS)
                clear_leftovers(self.path)  # A move that was cut short must not follow this one.
                new.rename(draft / _RETIRING)
            _sync(self.path)
            for old in earlier_versions(self.path / EARLIER)[: -self.keep]:
                is_a_version = old.is_dir() and set(os.listdir(old)) <= set(self.members)
                if is_a_version and not old.is_symlink() and not is_input(old, self.inputs):
                    shutil.rmtree(old)

    def _refuse_to_replace(self) -> None:
        for member in (self.path / name for name in self.members):
            if os.path.lexists(member):
                refuse_input(member, self.inputs)
                if not (member.exists() and self.is_ours(member)):
                    raise InputError(
                        f"{member} exists and is not from a {self.noun}; choose another folder"
                    )
                _refuse_read_only(member)


def is_input(path: Path, inputs: Iterable[Path]) -> bool:
    """Whether ``path``, which exists, is an input by any name, or lies in one, or holds one."""
    around = _inodes(_resolved(path), *_resolved(path).parents)
    itself = _inodes(path)
    return any(
        _inodes(source) & around or itself & _inodes(*_resolved(source).parents)
        for source in inputs
    )


def refuse_input(path: Path, inputs: Iterable[Path]) -> None:
    if is_input(path, inputs):
        raise InputError(
            f"{path} is an input, and no command overwrites its own input; choose another place"
        )


def check_writable(folder: Path) -> None:
    """Raise ``InputError`` unless files can be made in ``folder``, which need not exist yet.

    This also clears the folder's leftovers.
    """
    with _explained(folder):
        _probe(folder)


def _probe(folder: Path) -> None:
    clear_leftovers(folder)
    nearest = next(filter(os.path.lexists, (folder, *folder.absolute().parents)))
    with draft_in(nearest, _complete_move, _PRIVATE) as draft:
        (draft / _WRITING).write_bytes(b"\n")  # A full disk still takes an empty file.


def workspace_in(folder: Path, mode: int = 0o777) -> AbstractContextManager[Path]:
    """A hidden subfolder of ``folder`` that lasts for a ``with`` block. May raise OSError."""
    folder.mkdir(parents=True, exist_ok=True)
    return draft_in(folder, _complete_move, mode)


def clear_leftovers(folder: Path) -> None:
    """Complete or delete what killed writers have left in ``folder``. Live ones are not harmed."""
    with suppress(OSError):
        clear_drafts(folder, _complete_move)


def earlier_versions(path: Path) -> list[Path]:
    """The earlier versions that were kept of ``path``, oldest first."""
    target = _resolved(path)
    pattern = re.compile(re.escape(target.name) + r"\.~\d{1,9}~")
    versions = [entry for entry in target.parent.glob("*.~*~") if pattern.fullmatch(entry.name)]
    return sorted(versions, key=_version_number)


def _version_number(version: Path) -> int:
    return int(version.name.split("~")[-2])


def _next_version(path: Path) -> Path:
    newest = max(map(_version_number, earlier_versions(path)), default=0)
    return path.with_name(f"{path.name}.~{newest + 1}~")


def _complete_move(draft: Path) -> None:
    """Move an ``OutputFolder``'s members from the draft into place, if they are whole.

    It goes on from wherever an earlier call was stopped.
    """
    if (draft / _RETIRING).is_dir() or (draft / _INSTALLING).is_dir():
        with exclusive_in(draft.parent):
            _move_members(draft)


def _move_members(draft: Path) -> None:
    folder, retired = draft.parent, draft / _RETIRED
    if (draft / _RETIRING).is_dir():
        retired.mkdir(exist_ok=True)
        for name in set(json.loads((draft / _MEMBERS).read_text())) & set(os.listdir(folder)):
            (folder / name).rename(retired / name)
        (draft / _RETIRING).rename(draft / _INSTALLING)
    if any(retired.glob("*")):
        retired.rename(_next_version(folder / EARLIER))
    for member in list((draft / _INSTALLING).iterdir()):
        member.rename(folder / member.name)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def _is_stream(path: Path) -> bool:
    is_descriptor = re.fullmatch(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+", str(path))
    return bool(is_descriptor) or path.is_fifo() or path.is_char_device()


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))  # ``Path.resolve`` raises on a loop of links.


def _inodes(*paths: Path) -> set[tuple[int, int]]:
    """The device and inode of each path that exists, which hard and symbolic links share."""
    return {(info.st_dev, info.st_ino) for info in map(os.stat, filter(os.path.exists, paths))}


def _refuse_read_only(path: Path) -> None:
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(f"cannot write {path}: it is read-only")


def _copy_permissions(old: Path, new: Path) -> None:
    if old.exists():
        info = old.stat()
        for owner in (-1, info.st_uid):  # Only root may give a file away.
            with suppress(PermissionError):
                os.chown(new, owner, info.st_gid)
        with suppress(PermissionError):  # FAT has no permissions.
            new.chmod(stat.S_IMODE(info.st_mode))


def _sync(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
