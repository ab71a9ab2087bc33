"""The kinds of value that a config holds, and how typed text becomes them."""

import re
from collections.abc import Callable, Sequence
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

from gap_monitor.errors import InputError, unknown
from gap_monitor.files import missing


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


def _number(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", given):
        raise ValueError(
            f"{given!r} is ambiguous: write {given.replace(',', '')} or {given.replace(',', '.')}"
        )
    return given.replace(",", ".").replace("\u2212", "-")


def listed(given: Any) -> Any:
    """One item stands for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


def one_of(what: str, valid: Sequence[str]) -> Callable[[Any], str]:
    """A validator for a choice, in any letter case."""

    def choose(given: Any) -> str:
        for choice in valid:
            if str(given).casefold() == choice.casefold():
                return choice
        raise ValueError(unknown(what, given, valid))

    return choose


def existing(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path against the config's folder."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    for spelling in (path, Path(str(path).replace("\\", "/"))):
        found = folder / spelling.expanduser()
        if found.is_file():
            return found.absolute()
    if found.is_dir():
        raise ValueError(f"{found} is a folder, not a file")
    raise ValueError(str(missing("file", found)))


def _topic(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError(f"{name!r} is no ROS topic name: use letters, digits, _ and /")
    return name


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"{name!r} is listed twice")
        seen.add(name)
    return names


Number = Annotated[float, BeforeValidator(_number)]
File = Annotated[Path, AfterValidator(existing)]
Topic = Annotated[str, AfterValidator(_topic)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed), AfterValidator(_distinct)]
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
