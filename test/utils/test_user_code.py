"""The hash of a user's function is that of the code that runs."""

import sys

from gap_monitor.utils.user_code import load_function


def test_an_edit_changes_the_hash_only_once_it_is_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("def act(): return 1\n")
    first = load_function("policy", "edited:act")
    (tmp_path / "edited.py").write_text("def act(): return 22\n")
    assert load_function("policy", "edited:act") == first
    del sys.modules["edited"]
    function, source_hash = load_function("policy", "edited:act")
    del sys.modules["edited"]
    assert function() == 22
    assert source_hash != first[1]
