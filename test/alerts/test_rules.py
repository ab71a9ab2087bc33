"""The tables of rules and causes."""

import ast

from gap_monitor.alerts.causes import CAUSES
from gap_monitor.alerts.rules import ALL_RULES, RULES
from rigs.leg import ROOT


def test_every_rule_has_a_known_cause_and_a_short_remedy():
    for rule in ALL_RULES.values():
        assert rule.cause in CAUSES
        assert 0 < len(rule.remedy) <= 80


def test_every_cause_can_be_raised():
    assert {rule.cause for rule in ALL_RULES.values()} == CAUSES.keys()


def test_every_finding_that_the_source_spells_out_has_a_rule():
    named = {
        node.args[0].value
        for path in (ROOT / "gap_monitor").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") == "Finding"
        and node.args
        and isinstance(node.args[0], ast.Constant)
    }
    assert len(named) > 10
    assert named <= RULES.keys()
