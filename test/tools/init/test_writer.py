from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from gap_monitor.config import document
from gap_monitor.tools.init.draft import Draft, Guess, SourceDraft
from gap_monitor.tools.init.writer import to_yaml

#: Any text that a config can hold, and words that YAML gives a meaning.
TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.sampled_from(
    ["null", "NULL", "~", "<<", "no", "true", "010", ".inf", "a?b", "a: b", "*x", "...", "\xa0"]
)


@given(TEXTS)
@example("a long name\n  with breaks \t" * 20)
def test_text_from_a_log_reads_back_as_the_same_text(text):
    draft = Draft(
        joints=Guess([text, text], note=text),
        aliases=Guess({text: text}, note=text),
        state=[Guess(SourceDraft(text), note=text)],
    )
    assert document.parse(to_yaml(draft, Path()), "draft") == {
        "joints": [text, text],
        "aliases": {text: text},
        "state": [{"topic": text}],
    }


def test_each_guess_is_marked_on_the_line_of_its_key():
    draft = Draft(
        rate=Guess(50.0, "short"),
        joints=Guess([f"joint_{i}" for i in range(20)], "long"),
        drive={"type": Guess("differential", "nested")},
        state=[Guess(SourceDraft("odom"), "listed")],
    )
    lines = to_yaml(draft, Path()).splitlines()
    assert [" ".join(line.split()) for line in lines[1:] if "#" in line] == [
        "rate: 50 # GUESS: short",
        "joints: # GUESS: long",
        "type: differential # GUESS: nested",
        "- {topic: odom} # GUESS: listed",
    ]
