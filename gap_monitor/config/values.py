"""The types of value that a config holds, and how the text that a user typed becomes them."""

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
from gap_monitor.utils.files import missing_path_error

#: In a list of names, marks an element of a message's array that is not read.
UNUSED = "_"
#: A larger number is refused, so that products of settings cannot overflow.
MAX_MAGNITUDE = 1e15
#: A smaller number is taken as zero, so that quotients of settings cannot overflow.
MIN_MAGNITUDE = 1e-30
#: A number in a command line's NAME=NUMBER must be smaller than this.
MAX_ASSIGNED = 1e9

_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_VARIABLE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")
_TOPIC = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


class ConfigSection(BaseModel):
    """A mapping with fixed keys, in any letter case. A key with no value takes its default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=()
    )

    @classmethod
    def _expand_short_form(cls, raw: Any) -> Any:
        """The mapping that ``raw`` stands for, in a section that can be written without keys."""
        return raw

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, raw: Any) -> Any:
        raw = cls._expand_short_form(raw)
        if not isinstance(raw, dict):
            raise ValueError(f"expected keys with values. Valid: {', '.join(cls.model_fields)}")
        values = {}
        for key, value in raw.items():
            name = key.strip().lower()
            if name not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
            if name in values:
                raise ValueError(f"{name!r} is given twice")
            values[name] = value
        return {name: value for name, value in values.items() if value is not None}


def normalize_number(raw: Any) -> Any:
    """Rewrite a decimal comma or a typographic minus sign, so that ``float`` can read the text."""
    if not isinstance(raw, str):
        return raw
    if _THOUSANDS_OR_DECIMAL.fullmatch(raw):
        raise ValueError(
            f"{raw!r} is ambiguous: write {raw.replace(',', '')} or {raw.replace(',', '.')}"
        )
    return raw.replace(",", ".").replace("\u2212", "-")


def _limit_magnitude(value: float) -> float:
    if abs(value) > MAX_MAGNITUDE:
        raise ValueError(f"{value:g} is over the limit of {MAX_MAGNITUDE:g}")
    return 0.0 if 0 < abs(value) < MIN_MAGNITUDE else value


def parse_assignment(flag: str, text: str, form: str) -> tuple[str, float]:
    """Split the NAME=NUMBER that follows ``flag``. ``form`` tells the user what was expected."""
    problem = InputError(f"{flag} {text}: expected {form}")
    name, _, number_text = text.rpartition("=")
    try:
        value = float(normalize_number(number_text))
    except ValueError:
        raise problem from None
    if name and abs(value) < MAX_ASSIGNED:
        return name.strip(), value
    raise problem


def as_list(raw: Any) -> Any:
    """Let a single item stand for a list of one."""
    return raw if isinstance(raw, list | tuple) else [raw]


def one_of(noun: str, valid: Collection[str]) -> Callable[[Any], str]:
    """A function that finds its argument in ``valid``, in any letter case.

    ``noun`` names the choice in the error, as in "unknown unit 'foot'".
    """

    def choose(raw: Any) -> str:
        for option in valid:
            if str(raw).casefold() == option.casefold():
                return option
        raise ValueError(unknown(noun, raw, valid))

    return choose


def choice(noun: str, valid: Collection[str]) -> BeforeValidator:
    """A field annotation that accepts only one of ``valid``; see ``one_of``."""
    return BeforeValidator(one_of(noun, valid))


def quoted_options(options: Collection[str]) -> str:
    """The options of a choice, for a field's description."""
    return ", ".join(f"`{option}`" for option in options)


def _candidate_paths(path: Path, info: ValidationInfo) -> list[Path]:
    """The paths to try, from the config's folder: as written, then with ``/`` for backslashes."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    text = _VARIABLE.sub(_expand_variable, str(path))
    return [folder / os.path.expanduser(spelling) for spelling in (text, text.replace("\\", "/"))]


def _expand_variable(match: re.Match[str]) -> str:
    if value := os.environ.get(match["name"]):
        # A folder in the environment is meant from the working directory, not from the config.
        return os.path.abspath(value) if os.path.isdir(value) else value
    if match["default"] is None:
        raise ValueError(f"the environment variable {match['name']} is not set")
    return match["default"]


def _existing_folder(path: Path, info: ValidationInfo) -> Path:
    candidates = _candidate_paths(path, info)
    for candidate in candidates:
        if candidate.is_dir():
            return candidate.absolute()
    if candidates[-1].exists():
        raise ValueError(f"{candidates[-1]} is no folder")
    raise ValueError(str(missing_path_error("folder", candidates[-1])))


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    candidates = _candidate_paths(path, info)
    for candidate in candidates:
        if candidate.is_file():
            return candidate.absolute()
    if candidates[-1].is_dir():
        raise ValueError(f"{candidates[-1]} is a folder, not a file")
    raise ValueError(str(missing_path_error("file", candidates[-1])))


def _function_reference(text: str, info: ValidationInfo) -> str:
    module, _, function = text.rpartition(":")
    if not module or not function.isidentifier():
        raise ValueError(f"{text!r} should be module:function or file.py:function")
    if module.endswith(".py"):
        return f"{_existing_file(Path(module), info)}:{function}"
    return text


def _topic_name(name: str) -> str:
    if not _TOPIC.fullmatch(name):
        raise ValueError(f"{name!r} is no ROS topic name: use letters, digits, _ and /")
    return name


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"{name!r} is listed twice")
        seen.add(name)
    return names


def _distinct_or_unused(names: tuple[str, ...]) -> tuple[str, ...]:
    _distinct(tuple(name for name in names if name != UNUSED))
    return names


Number = Annotated[float, BeforeValidator(normalize_number), AfterValidator(_limit_magnitude)]
Flag = Annotated[bool, BeforeValidator(lambda raw: str(raw).strip())]
#: The path of an existing file. It is written relative to the config's folder, and is absolute once
#: loaded.
File = Annotated[Path, AfterValidator(_existing_file)]
Folder = Annotated[Path, AfterValidator(_existing_folder)]
#: ``module:function`` or ``file.py:function``. Loading a config does not import it.
Function = Annotated[str, AfterValidator(_function_reference)]
#: The keys whose value is a ``Function``.
FUNCTION_KEYS = ("callable", "reward")
Topic = Annotated[str, AfterValidator(_topic_name)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Names = Annotated[Texts, AfterValidator(_distinct)]
#: The name of each element of a message's array, or ``UNUSED``.
Slots = Annotated[Texts, AfterValidator(_distinct_or_unused)]
#: One number for all joints, a list in their order, or a mapping by name. See ``per_joint``.
PerJoint = Number | tuple[Number, ...] | dict[str, Number]


def per_joint(
    key: str, setting: PerJoint | None, joints: Sequence[str], default: Sequence[float]
) -> list[float]:
    """One value for each joint, from ``default`` where the setting has none.

    ``key`` names the setting in errors.
    """
    if setting is None:
        return list(default)
    if isinstance(setting, dict):
        for name in setting:
            if name not in joints:
                raise InputError(f"{key}: {unknown('joint', name, joints)}")
        return [setting.get(name, value) for name, value in zip(joints, default, strict=True)]
    if isinstance(setting, tuple):
        if len(setting) != len(joints):
            raise InputError(
                f"{key} has {len(setting)} values for {len(joints)} joints: {', '.join(joints)}"
            )
        return list(setting)
    return [setting] * len(joints)
