import re

import pytest

import write_reference
from rigs.leg import ROOT


@pytest.mark.parametrize("name", write_reference.pages())
def test_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == write_reference.pages()[name], (
        "run make docs"
    )


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_python_example_runs(monkeypatch, capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text("utf-8"), re.S)[1]
    monkeypatch.chdir(ROOT)
    exec(code, scope := {})
    assert len(code.splitlines()) <= 12
    assert abs(scope["result"]["residuals"]["waist/position"]) > 0.01
    assert "'gap': " in capsys.readouterr().out
