import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

from gap_monitor.cli.main import main
from gap_monitor.tools.report.traces import MOST_POINTS, Traces
from rigs.leg import record
from rigs.records import HOSTILE, line

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def having(self, style):
        return [attributes for _, attributes in self.tags if attributes.get("class") == style]


def as_written(path):
    return Page(path.read_text("utf-8"))


def in_chromium(path):
    if not BROWSER:
        pytest.skip("Chromium is not installed")
    quiet = ["--no-first-run", "--disable-background-networking", "--disable-component-update"]
    quiet += [
        "--disable-sync",
        "--disable-quic",
        "--disable-gpu",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    own = [f"--user-data-dir={path.parent / 'browser'}", "--dump-dom", path.as_uri()]
    command = [BROWSER, "--headless", *quiet, *root, *own]
    return Page(
        subprocess.run(command, check=True, capture_output=True, timeout=120).stdout.decode()
    )


@pytest.mark.parametrize("opened", [as_written, in_chromium])
def test_users_text_stays_text_and_nothing_is_loaded(tmp_path, opened):
    bad = '"><img src=x onerror=alert(1)></title></style>'
    about = {"robot_id": bad, "policy_id": bad, "failure_label": bad, "replay_uri": "javascript:x"}
    about |= {"alert_starts": [0.5], "alert_causes": [bad]}
    records = (
        line(case, 1, i / 10, bad, start=i, end=i + 1, **about) for i, case in enumerate(HOSTILE)
    )
    (tmp_path / "records.jsonl").write_text("".join(records))
    assert main(["report", str(tmp_path), "--html", str(tmp_path / "page.html")]) == 0
    page = opened(tmp_path / "page.html")
    assert {*HOSTILE, bad} <= set(page.texts)
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link", "a"}
    assert sum(tag == "circle" for tag, _ in page.tags) == len(HOSTILE)
    assert len(page.having("alert")) == 1


def test_a_replay_writes_the_page_with_its_alerts(rig):
    rig.replay(record(3, push=(1, 1.3, 0.5)), baseline=rig.baseline(), out=rig.folder / "out")
    page = as_written(rig.folder / "out/report.html")
    assert next(text for text in page.texts if "ms ahead" in text).startswith("knee/")
    band = page.having("alert")[0]
    assert (float(band["x"]) - 62) / 938 == pytest.approx(1.1 / 3, abs=0.05)
    assert page.having("real")[0]["d"].count("L") > 100
    assert {"energy", "Sources"} <= set(page.texts)


def test_a_long_trace_is_thinned_and_keeps_its_spike():
    traces = Traces()
    for tick in range(10_000):
        traces.add(tick / 100, np.full((5, 1), 9.0 if tick == 4321 else 1.0))
    times, observed, _ = traces.of(0)
    assert MOST_POINTS / 2 <= len(times) <= MOST_POINTS
    assert times[observed.argmax()] == 43.21
