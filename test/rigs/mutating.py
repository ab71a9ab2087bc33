"""Small random changes to valid bytes, text and trees."""

import copy
import math
import struct

NUMBERS = (0, -1, 1, 2, 0.5, 1e-9, 1e-320, 255, 10**6, 9e8, 2**31, 2**63, 1e30, 1e308, -1e308)
TEXTS = ("", " ", "_", "*", "a", "base", "hip", "a/b", "{joint}", "{index}", "a[0]", "..", "²", "٣")
NASTY = ("\0", "\x1b[2J", "\ud800", "a" * 5000, "9" * 5000, "(" * 300, "~nobody/x", "${", "/")
ODD = (
    *NUMBERS, *TEXTS, *NASTY, 10**400, math.nan, math.inf, None, True,
    [], {}, [[]], [None], [0, 0], [1, 2, 3], ["a", "a"], {"a": 1}, {"": None},
)  # fmt: skip
TOKENS = (
    *"\n\r\t ,;:'\"[]{}()<>#&*!|-.=%/\\",
    *("nan", "inf", "1e999", "1e-999", "e", "1_0", "<<: ", "- ", "&a ", "*a"),
    *("2020-13-45 99:00:00", "0001-01-01 00:00:00+10:00"),
    *map(str, NUMBERS), *TEXTS, *NASTY,
)  # fmt: skip
_WORDS = (
    *(struct.pack("<I", n) for n in (0, 1, 3, 1000, 2**31 - 1, 2**31, 2**32 - 1)),
    *(struct.pack("<Q", n) for n in (0, 2**40, 2**63 - 1, 2**63, 2**64 - 1)),
    *(struct.pack("<f", x) for x in (math.nan, math.inf, 3e38, 1e-44)),
    *(struct.pack("<d", x) for x in (math.nan, -math.inf, 1e308, 1e8)),
)


def mutated_bytes(rng, content):
    out = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 5))):
        # Lengths and indexes gather at both ends of a file.
        near = rng.randrange(min(len(out), 120) + 1)
        at = rng.choice((near, len(out) - near, *[rng.randrange(len(out) + 1)] * 2))
        way, size = rng.randrange(10), rng.choice((1, 4, 8, 50))
        if way < 3:
            out[at : at + 1] = rng.randbytes(1)
        elif way < 7:
            word, at = rng.choice(_WORDS), at - at % 4 * (way > 3)
            out[at : at + len(word)] = word
        elif way == 7:
            del out[at : at + size]
        elif way == 8:
            out[at:at] = out[at : at + size] * rng.choice((1, 100))
        else:
            del out[at:]
    return bytes(out)


def mutated_text(rng, text):
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, way = rng.randrange(len(text) + 1), rng.randrange(6)
        end = at + rng.choice((0, 1, 3, 12))
        if way < 2:
            text = text[:at] + rng.choice(TOKENS) + text[end:]
        elif way < 4:  # A whole word or number.
            end = at
            while at and (text[at - 1].isalnum() or text[at - 1] in "._-"):
                at -= 1
            while end < len(text) and (text[end].isalnum() or text[end] in "._-"):
                end += 1
            text = text[:at] + rng.choice(TOKENS) + text[end:]
        elif way == 4:
            text = text[:at] + text[end + 1 :]
        else:
            lines = text.split("\n")
            lines[rng.randrange(len(lines))] = rng.choice(lines)
            text = "\n".join(lines)
    return text


def _children(node):
    return list(node if isinstance(node, dict) else range(len(node)))


def _is_branch(node):
    return isinstance(node, dict | list) and bool(node)


def mutated_tree(rng, tree, full=None):
    """``full`` is the same tree with every key that it could have."""
    root = [copy.deepcopy(tree)]
    for _ in range(rng.choice((1, 1, 1, 2))):
        parent, key, guide = root, 0, full
        while _is_branch(parent[key]) and rng.random() < (0.98 if parent is root else 0.85):
            parent = parent[key]
            key = rng.choice(_children(parent))
            if isinstance(guide, dict) and guide and isinstance(parent, dict):
                key = rng.choice([key, rng.choice(list(guide))])
                parent.setdefault(key, copy.deepcopy(guide.get(key)))
            known = _is_branch(guide) and key in _children(guide)
            guide = guide[key] if known else None
        _change(rng, parent, key, removable=parent is not root)
    return root[0]


def _change(rng, parent, key, *, removable):
    way, child = rng.randrange(10), parent[key]
    if way == 0 and removable:
        del parent[key]
    elif way == 1 and isinstance(parent, dict):
        parent[rng.choice((*TEXTS, *NASTY))] = parent.pop(key)
    elif way == 2:
        parent[key] = child * 2 if isinstance(child, list) else [child]
    elif way == 3:
        parent[key] = copy.deepcopy(parent[rng.choice(_children(parent))])
    elif way < 7 and isinstance(child, str):
        parent[key] = mutated_text(rng, child)
    elif way < 7 and not _is_branch(child):
        parent[key] = rng.choice(NUMBERS)
    else:
        parent[key] = copy.deepcopy(rng.choice(ODD))
