"""The tables of rules and causes."""

import ast

from gap_monitor.alerts.rules import ALL_RULES, CAUSE_LABELS, CHECK_RULES
from rigs.leg import ROOT


def test_every_rule_has_a_short_remedy():
    for rule in ALL_RULES.values():
        assert 0 < len(rule.remedy) <= 80


def test_the_rules_of_one_cause_agree_on_its_label():
    for rule in ALL_RULES.values():
        assert rule.label is CAUSE_LABELS[rule.cause], rule.cause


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
    assert named <= CHECK_RULES.keys()
