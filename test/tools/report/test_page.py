import os
import subprocess
from html.parser import HTMLParser

import matplotlib
import pytest

from gap_monitor.cli.main import main
from rigs.browser import BROWSER, OFFLINE_FLAGS
from rigs.leg import record
from rigs.records import HOSTILE, line


class ParsedPage(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def of_class(self, name):
        return [attributes for _, attributes in self.tags if attributes.get("class") == name]


def as_written(path):
    return ParsedPage(path.read_text("utf-8"))


def in_chromium(path):
    if not BROWSER:
        pytest.skip("Chromium is not installed")
    command = [BROWSER, "--headless", *OFFLINE_FLAGS, f"--user-data-dir={path.parent / 'browser'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    command += ["--dump-dom", path.as_uri()]
    result = subprocess.run(command, check=True, capture_output=True, timeout=120)
    return ParsedPage(result.stdout.decode())


def write_page(folder, records):
    (folder / "records.jsonl").write_text("".join(records))
    assert main(["report", str(folder), "--html", str(folder / "page.html")]) == 0
    return folder / "page.html"


def x_coordinates(path_attributes):
    return [float(word) for word in path_attributes["d"].split() if not word.isalpha()][::2]


@pytest.mark.parametrize("parse", [as_written, in_chromium])
def test_users_text_stays_text_and_nothing_is_loaded(tmp_path, parse):
    markup = '"><img src=x onerror=alert(1)></title></style>'
    fields = {
        "robot_id": markup,
        "policy_id": markup,
        "failure_label": markup,
        "replay_uri": "javascript:x",
        "alert_starts": [0.5],
        "alert_causes": [markup],
    }
    records = [
        line(case, 1, i / 10, markup, start=i, end=i + 1, **fields)
        for i, case in enumerate(HOSTILE)
    ]
    page = parse(write_page(tmp_path, records))
    assert {*HOSTILE, markup} <= set(page.texts)
    assert not {tag for tag, _ in page.tags} & {"img", "link", "a"}
    assert [attributes for tag, attributes in page.tags if tag == "script"] == [{}]  # The zoom's.
    assert len(page.of_class("case")) == len(HOSTILE)
    assert len(page.of_class("alert")) == 1


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "drawn"),
    [
        ("$\\nothing{$", "$\\nothing{$"),
        ("坂道", "坂道"),
        ("a\x1b\nb", "a? b"),
        ("#cf3b25", "#cf3b25"),
    ],
)
def test_any_name_is_drawn_as_text(tmp_path, name, drawn):
    page = write_page(tmp_path, [line(name, 1, 0)]).read_text("utf-8")
    assert f">{drawn}<title>{drawn}</title></text>" in page


def test_the_same_records_give_the_same_bytes_whatever_matplotlibs_settings(tmp_path):
    records = [line(f"case{i}", 1, i / 10, start=i, end=i + 1) for i in range(3)]
    first = write_page(tmp_path, records).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "lines.markeredgewidth": 5}):
        assert write_page(tmp_path, records).read_bytes() == first
        assert matplotlib.rcParams["text.usetex"]
    ids = [tag["id"] for _, tag in ParsedPage(first.decode()).tags if "id" in tag]
    assert len(ids) == len(set(ids))


@pytest.mark.slow
def test_a_replay_writes_the_page_with_its_alerts(rig):
    rig.replay(record(3, push=(1, 1.3, 0.5)), baseline=rig.baseline(), out=rig.folder / "out")
    page = as_written(rig.folder / "out/report.html")
    assert next(text for text in page.texts if "ms ahead" in text).startswith("knee/")
    trace = x_coordinates(page.of_class("solid")[0])
    band_start = min(x_coordinates(page.of_class("alert")[0]))
    assert (band_start - trace[0]) / (trace[-1] - trace[0]) == pytest.approx(1.1 / 3, abs=0.05)
    assert len(trace) > 101
    assert {"energy", "Sources"} <= set(page.texts)
