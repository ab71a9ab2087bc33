"""The kinds of value that a config holds, and how typed text becomes them."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.files import missing

UNUSED = "_"
#: Beyond these, products and quotients of settings would overflow.
SMALLEST, LARGEST = 1e-30, 1e15


class Section(BaseModel):
    """A mapping whose keys are fixed, in any letter case."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=()
    )

    @classmethod
    def _expand(cls, given: Any) -> Any:
        """The mapping that a section's short form stands for."""
        return given

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        given = cls._expand(given)
        if not isinstance(given, dict):
            raise ValueError(f"expected keys with values. Valid: {', '.join(cls.model_fields)}")
        folded: dict[str, Any] = {}
        for key, value in given.items():
            name = key.strip().lower()
            if name not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
            if name in folded:
                raise ValueError(f"{name!r} is given twice")
            folded[name] = value
        return {name: value for name, value in folded.items() if value is not None}


def number(given: Any) -> Any:
    """A typed number, with its decimal comma or minus sign as Python wants them."""
    if not isinstance(given, str):
        return given
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", given):
        raise ValueError(
            f"{given!r} is ambiguous: write {given.replace(',', '')} or {given.replace(',', '.')}"
        )
    return given.replace(",", ".").replace("\u2212", "-")


def _moderate(value: float) -> float:
    if abs(value) > LARGEST:
        raise ValueError(f"{value:g} is over the limit of {LARGEST:g}")
    return 0.0 if 0 < abs(value) < SMALLEST else value


def assignment(flag: str, text: str, form: str) -> tuple[str, float]:
    """A command line's NAME=NUMBER. ``form`` describes it to the user."""
    name, _, value = text.rpartition("=")
    try:
        if name and abs(size := float(number(value))) < 1e9:
            return name.strip(), size
    except ValueError:
        pass
    raise InputError(f"{flag} {text}: expected {form}")


def listed(given: Any) -> Any:
    """One item stands for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


def one_of(what: str, valid: Collection[str]) -> Callable[[Any], str]:
    """A validator for a choice, in any letter case."""

    def choose(given: Any) -> str:
        for choice in valid:
            if str(given).casefold() == choice.casefold():
                return choice
        raise ValueError(unknown(what, given, valid))

    return choose


def choice(what: str, valid: Collection[str]) -> BeforeValidator:
    return BeforeValidator(one_of(what, valid))


def _spellings(path: Path, info: ValidationInfo) -> list[Path]:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    text = re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", _variable, str(path))
    return [folder / os.path.expanduser(own) for own in (text, text.replace("\\", "/"))]


def _variable(found: re.Match[str]) -> str:
    """A path in the environment is meant from the working directory."""
    if value := os.environ.get(found[1]):
        return os.path.abspath(value) if os.path.isdir(value) else value
    if found[2] is None:
        raise ValueError(f"the environment variable {found[1]} is not set")
    return found[2]


def _folder(path: Path, info: ValidationInfo) -> Path:
    for found in _spellings(path, info):
        if found.is_dir():
            return found.absolute()
    raise ValueError(f"{found} is no folder" if found.exists() else str(missing("folder", found)))


def existing(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path against the config's folder."""
    for found in _spellings(path, info):
        if found.is_file():
            return found.absolute()
    if found.is_dir():
        raise ValueError(f"{found} is a folder, not a file")
    raise ValueError(str(missing("file", found)))


def _function(given: str, info: ValidationInfo) -> str:
    module, _, function = given.rpartition(":")
    if not module or not function.isidentifier():
        raise ValueError(f"{given!r} should be module:function or file.py:function")
    return f"{existing(Path(module), info)}:{function}" if module.endswith(".py") else given


def _topic(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"{name!r} is no ROS topic name: use letters, digits, _ and /")
    return name


def _distinct(names: tuple[str, ...], but: str | None = None) -> tuple[str, ...]:
    seen = set()
    for name in names:
        if name in seen and name != but:
            raise ValueError(f"{name!r} is listed twice")
        seen.add(name)
    return names


Number = Annotated[float, BeforeValidator(number), AfterValidator(_moderate)]
Flag = Annotated[bool, BeforeValidator(lambda given: str(given).strip())]
File = Annotated[Path, AfterValidator(existing)]
Folder = Annotated[Path, AfterValidator(_folder)]
Function = Annotated[str, AfterValidator(_function)]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]
Topic = Annotated[str, AfterValidator(_topic)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed), AfterValidator(lambda n: _distinct(n))]
#: Names by place in an array, of which some may be unused.
Slots = Annotated[
    tuple[str, ...], BeforeValidator(listed), AfterValidator(lambda n: _distinct(n, UNUSED))
]
PerJoint = Number | tuple[Number, ...] | dict[str, Number]


def per_joint(
    key: str, given: PerJoint | None, joints: Sequence[str], default: Sequence[float]
) -> list[float]:
    """Spread one number, a list or a mapping by name over the joints."""
    if given is None:
        return list(default)
    if isinstance(given, dict):
        for name in given:
            if name not in joints:
                raise InputError(f"{key}: {unknown('joint', name, joints)}")
        return [given.get(name, rest) for name, rest in zip(joints, default, strict=True)]
    if isinstance(given, tuple):
        if len(given) != len(joints):
            raise InputError(
                f"{key} has {len(given)} values for {len(joints)} joints: {', '.join(joints)}"
            )
        return list(given)
    return [given] * len(joints)
