"""The public surface, a name a line. As a program, it adds new names to the pinned ones."""

import inspect
import re

import gap_monitor
from gap_monitor.alerts.rules import CAUSE_LABELS
from gap_monitor.cli.main import build_parser
from gap_monitor.config.episodes import PanelConfig
from gap_monitor.config.limits import LimitsConfig
from gap_monitor.config.schema import Config
from gap_monitor.utils.files import digest
from rigs.leg import ROOT
from write_reference import section_in

PINNED = ROOT / "test/fixtures/surface.txt"


def _required_suffix(is_required):
    return " required" if is_required else ""


def commands():
    """Each command's positional arguments and options."""
    (subcommands,) = build_parser()._subparsers._group_actions
    for name, parser in subcommands.choices.items():
        positionals = [action for action in parser._actions if not action.option_strings]
        for i, action in enumerate(positionals):
            yield f"command {name} {i} {action.metavar or action.dest}{action.nargs or ''}"
        for action in parser._actions[1:]:  # The first is --help.
            for flag in action.option_strings:
                yield f"command {name} {flag}{_required_suffix(action.required)}"


def config_keys(section, prefix):
    """The dotted keys of a config section and of those within it."""
    for name, field in section.model_fields.items():
        yield f"{prefix}{name}{_required_suffix(field.is_required())}"
        if child := section_in(field.annotation):
            yield from config_keys(child, f"{prefix}{name}.")


def python_api():
    """The package's exports, and each parameter of ``replay`` and of ``Engine``'s methods."""
    yield from (f"python {name}" for name in gap_monitor.__all__)
    functions = {
        f"Engine.{name}": member
        for name, member in vars(gap_monitor.Engine).items()
        if inspect.isfunction(member) and not re.match("_[a-z]", name)
    }
    functions["replay"] = gap_monitor.replay
    for name, function in functions.items():
        for i, parameter in enumerate(inspect.signature(function).parameters.values()):
            position = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{i} "
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield f"python {name} {position}{parameter.name}{default}"


def ros_interfaces():
    """Types, topics, services and launch arguments.

    A message that changes at all no longer reaches old subscribers, so each is pinned whole.
    """
    for path in sorted([*ROOT.glob("msg/*"), *ROOT.glob("srv/*")]):
        yield f"type {path.name} {digest(re.sub('#.*', '', path.read_text()).split())[:16]}"
    source = "".join(path.read_text() for path in ROOT.glob("gap_monitor/ros/*.py"))
    for kind, topic in re.findall(r'create_publisher\((\w+), "([^"]+)"', source):
        yield f"topic {topic} {kind}"
    for name, kind in re.findall(r'"(\w+)": \((\w+), lambda', source):
        yield f"service {name} {kind}"
    for kind, name in re.findall(r'create_service\((\w+), "gap_monitor/(\w+)"', source):
        yield f"service {name} {kind}"
    for path in sorted(ROOT.glob("launch/*.py")):
        for name in re.findall(r'^    "(\w+)": \(', path.read_text(), re.M):
            yield f"launch {path.name} {name}"


def current():
    """The surface that the code has."""
    causes = (f"cause {name} {label}" for name, label in CAUSE_LABELS.items())
    return {
        *commands(),
        *config_keys(Config, "config "),
        *config_keys(PanelConfig, "panel "),
        *config_keys(LimitsConfig, "limits "),
        *python_api(),
        *ros_interfaces(),
        *causes,
    }


def pinned():
    """The surface that was promised."""
    return set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | current())))
