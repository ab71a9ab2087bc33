"""Small random changes to valid bytes, text and trees."""

import copy
import math
import struct

NUMBERS = (0, -1, 1, 2, 0.5, 1e-9, 1e-320, 255, 10**6, 9e8, 2**31, 2**63, 1e30, 1e308, -1e308)
TEXTS = ("", " ", "_", "*", "a", "base", "hip", "a/b", "{joint}", "{index}", "a[0]", "..", "²", "٣")
HOSTILE_TEXTS = (
    "\0",
    "\x1b[2J",
    "\ud800",
    "a" * 5000,
    "9" * 5000,
    "(" * 300,
    "~nobody/x",
    "${",
    "/",
)
_SPECIAL_VALUES = (10**400, math.nan, math.inf, None, True)
_CONTAINERS = ([], {}, [[]], [None], [0, 0], [1, 2, 3], ["a", "a"], {"a": 1}, {"": None})
#: What may replace a value in a tree.
VALUES = (*NUMBERS, *TEXTS, *HOSTILE_TEXTS, *_SPECIAL_VALUES, *_CONTAINERS)
_PUNCTUATION = "\n\r\t ,;:'\"[]{}()<>#&*!|-.=%/\\"
_SYNTAX = ("nan", "inf", "1e999", "1e-999", "e", "1_0", "<<: ", "- ", "&a ", "*a")
_DATES = ("2020-13-45 99:00:00", "0001-01-01 00:00:00+10:00")
#: What may be put into a text.
TOKENS = (*_PUNCTUATION, *_SYNTAX, *_DATES, *map(str, NUMBERS), *TEXTS, *HOSTILE_TEXTS)
#: What may overwrite bytes: the edges of each binary number type.
_WORDS = (
    *(struct.pack("<I", n) for n in (0, 1, 3, 1000, 2**31 - 1, 2**31, 2**32 - 1)),
    *(struct.pack("<Q", n) for n in (0, 2**40, 2**63 - 1, 2**63, 2**64 - 1)),
    *(struct.pack("<f", x) for x in (math.nan, math.inf, 3e38, 1e-44)),
    *(struct.pack("<d", x) for x in (math.nan, -math.inf, 1e308, 1e8)),
)


def mutated_bytes(rng, content):
    """The bytes with one to five random edits. ``rng`` is a ``random.Random``."""
    damaged = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 5))):
        # Lengths and indexes gather at both ends of a file.
        margin = rng.randrange(min(len(damaged), 120) + 1)
        anywhere = rng.randrange(len(damaged) + 1)
        start = rng.choice((margin, len(damaged) - margin, anywhere, anywhere))
        roll = rng.randrange(10)
        size = rng.choice((1, 4, 8, 50))
        if roll < 3:
            damaged[start : start + 1] = rng.randbytes(1)
        elif roll < 7:
            word = rng.choice(_WORDS)
            if roll > 3:  # Mostly aligned, as binary fields are.
                start -= start % 4
            damaged[start : start + len(word)] = word
        elif roll == 7:
            del damaged[start : start + size]
        elif roll == 8:
            damaged[start:start] = damaged[start : start + size] * rng.choice((1, 100))
        else:
            del damaged[start:]
    return bytes(damaged)


def _word_around(text, index):
    """The start and end of the word or number at that index."""
    start = end = index
    while start and (text[start - 1].isalnum() or text[start - 1] in "._-"):
        start -= 1
    while end < len(text) and (text[end].isalnum() or text[end] in "._-"):
        end += 1
    return start, end


def mutated_text(rng, text):
    """The text with one to four random edits of characters, words or lines."""
    for _ in range(rng.choice((1, 1, 2, 4))):
        start = rng.randrange(len(text) + 1)
        roll = rng.randrange(6)
        end = start + rng.choice((0, 1, 3, 12))
        if roll < 2:
            text = text[:start] + rng.choice(TOKENS) + text[end:]
        elif roll < 4:
            start, end = _word_around(text, start)
            text = text[:start] + rng.choice(TOKENS) + text[end:]
        elif roll == 4:
            text = text[:start] + text[end + 1 :]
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
    """A copy of nested dicts and lists, with one or two random edits.

    ``full`` is the same tree with every key that it could have, so that defaults are edited too.
    """
    root = [copy.deepcopy(tree)]
    for _ in range(rng.choice((1, 1, 1, 2))):
        parent = root
        key = 0
        full_node = full
        while _is_branch(parent[key]) and rng.random() < (0.98 if parent is root else 0.85):
            parent = parent[key]
            key = rng.choice(_children(parent))
            if isinstance(full_node, dict) and full_node and isinstance(parent, dict):
                key = rng.choice([key, rng.choice(list(full_node))])
                parent.setdefault(key, copy.deepcopy(full_node.get(key)))
            is_in_full = _is_branch(full_node) and key in _children(full_node)
            full_node = full_node[key] if is_in_full else None
        _change(rng, parent, key, removable=parent is not root)
    return root[0]


def _change(rng, parent, key, *, removable):
    roll = rng.randrange(10)
    child = parent[key]
    if roll == 0 and removable:
        del parent[key]
    elif roll == 1 and isinstance(parent, dict):
        parent[rng.choice((*TEXTS, *HOSTILE_TEXTS))] = parent.pop(key)
    elif roll == 2:
        parent[key] = child * 2 if isinstance(child, list) else [child]
    elif roll == 3:
        parent[key] = copy.deepcopy(parent[rng.choice(_children(parent))])
    elif roll < 7 and isinstance(child, str):
        parent[key] = mutated_text(rng, child)
    elif roll < 7 and not _is_branch(child):
        parent[key] = rng.choice(NUMBERS)
    else:
        parent[key] = copy.deepcopy(rng.choice(VALUES))
