"""Which of a bag's topics are force-torque sensors, tactile pads and the sensors of feet."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gap_monitor.config.touch import MAX_GRID_SIDE, TAXELS
from gap_monitor.tools.init.bag_survey import SurveyedTopic
from gap_monitor.tools.init.body import RobotBody
from gap_monitor.tools.init.draft import Draft, Guess, SourceDraft

#: m between two cells of a tactile array, which no message tells.
USUAL_PITCH = 0.004

_SENSOR_SITE = re.compile(r"(^|_)fts?(_|$)|force|wrench|sensor|flange|attachment", re.IGNORECASE)
_WRENCH_TYPES = ("Wrench", "WrenchStamped")
_TACTILE = re.compile("tactile|taxel|touch|(?<!game)pad|skin", re.IGNORECASE)
_FEET = re.compile("foot|feet", re.IGNORECASE)
_NOT_MEASURED = re.compile("cmd|command|target|desired|goal|pos|vel", re.IGNORECASE)


@dataclass(frozen=True)
class _TouchSource(SourceDraft):
    site: str | None = None
    fields: Mapping[str, object] | None = None


def is_of_touch(topic: SurveyedTopic) -> bool:
    is_named = topic.array_length and (_TACTILE.search(topic.name) or _FEET.search(topic.name))
    is_force = is_named or topic.short_type in _WRENCH_TYPES
    return bool(is_force and not _NOT_MEASURED.search(topic.name))


def draft_touch(topics: Sequence[SurveyedTopic], body: RobotBody, draft: Draft) -> None:
    """Add a state source for each such topic, or a note if the model has no place for it."""
    free_sites = list(body.sites)
    for topic in filter(is_of_touch, topics) if draft.state else ():
        by_name = [site for site in free_sites if site.lower() in topic.name.lower()]
        site = max(by_name, key=len, default=None)
        if topic.short_type in _WRENCH_TYPES:
            site = site or next(filter(_SENSOR_SITE.search, free_sites), None)
            source = _wrench(topic, site) if site else None
        elif _FEET.search(topic.name):
            source = _feet(topic, body.feet)
        else:
            source = _pad(topic, site) if site else None
        if source:
            draft.state.append(source)
            free_sites = [other for other in free_sites if other != site]
        else:
            body.notes.append(
                f"{topic.name} may be a sensor of force, but no site or foot of the model fits it"
            )


def _source(
    topic: SurveyedTopic, site: str | None = None, fields: Mapping[str, object] | None = None
) -> SourceDraft:
    return _TouchSource(topic.name.lstrip("/"), topic.short_type, site=site, fields=fields)


def _wrench(topic: SurveyedTopic, site: str) -> Guess[SourceDraft]:
    return Guess(_source(topic, site=site), "the site must have the sensor's place and axes")


def _pad(topic: SurveyedTopic, site: str) -> Guess[SourceDraft] | None:
    cells = topic.array_length
    rows = max(side for side in range(1, math.isqrt(cells) + 1) if cells % side == 0)
    if cells // rows > MAX_GRID_SIDE:
        return None
    grid = {"rows": rows, "columns": cells // rows, "pitch": USUAL_PITCH}
    fields = {f"{site}/{TAXELS}": {"path": "data", "grid": grid}}
    return Guess(_source(topic, fields=fields), "a tactile array: check its grid")


def _feet(topic: SurveyedTopic, feet: Sequence[str]) -> Guess[SourceDraft] | None:
    if len(feet) != topic.array_length:
        return None
    fields = {f"{foot}/normal_force": f"data[{index}]" for index, foot in enumerate(feet)}
    return Guess(_source(topic, fields=fields), "the feet's forces: check their order")
