"""Columns whose headers shorten the joints' names, as ``pos_fl_sh`` does ``fl_shoulder_joint``."""

import re
from collections import defaultdict

from gap_monitor.tools.init.csv_headers import ColumnFamily
from gap_monitor.tools.init.csv_preview import ColumnPreview, words_in


def abbreviated_families(columns: list[ColumnPreview], joints: list[str]) -> list[ColumnFamily]:
    """The families in which each joint has exactly one column, and no column fits two joints."""
    by_rest: dict[tuple[str, str], dict[str, list[ColumnPreview]]] = defaultdict(dict)
    for column in columns:
        for joint in joints:
            if column.values.size and (rest := _without_joint(column.header, joint)):
                by_rest[column.file, rest].setdefault(joint, []).append(column)
    families = []
    for (_, rest), by_joint in by_rest.items():
        members = [column for joint in joints for column in by_joint.get(joint, [])]
        headers = [column.header for column in members]
        if len(by_joint) == len(members) == len(set(headers)) == len(joints):
            families.append(ColumnFamily(headers, words_in(rest), members))
    return families


def _without_joint(header: str, joint: str) -> str:
    """The header's words, with ``*`` for those that start the joint's. Empty if none do."""
    wanted = [word for word in _words(joint) if word != "joint"]
    words = _words(header)
    for start in range(len(words) - len(wanted) + 1 if wanted else 0):
        end = start + len(wanted)
        if all(map(_shortens, words[start:end], wanted)):
            return " ".join([*words[:start], "*", *words[end:]])
    return ""


def _shortens(short: str, word: str) -> bool:
    return short == word if word.isdecimal() else word.startswith(short)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", name.lower())
