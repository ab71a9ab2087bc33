"""The page in a real browser: its opening, its zoom and its links."""

import math
from pathlib import Path
from urllib.parse import unquote

import pytest

from gap_monitor.cli.main import main
from gap_monitor.recording.store import Store
from rigs.alerts import event_at, weak_motor
from rigs.browser import BROWSER, OFFLINE_FLAGS
from rigs.leg import record
from rigs.records import line

pytestmark = pytest.mark.extras


@pytest.fixture
def open_page():
    """Opens a file. The test fails if the page has an error, or asks for anything else."""
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not BROWSER:
        pytest.skip("Chromium is not installed")
    problems = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=BROWSER, args=OFFLINE_FLAGS)

        def open_page(path):
            page = browser.new_page(viewport={"width": 1200, "height": 1000})
            for kind in ("pageerror", "console", "dialog"):
                page.on(kind, lambda event: problems.append(event))
            page.on("request", lambda each: each.url == path.as_uri() or problems.append(each))
            page.goto(path.as_uri())
            return page

        yield open_page
    assert problems == []


def drag(page, plot, start, end):
    """From and to these shares of the plot's width and height."""
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    for (x, y), press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        press()


def time_under(plot, pixel):
    """The time in s that the zoomed plot's own tick labels give for an x on the page."""
    ticks = plot.locator(".new-ticks text[text-anchor=middle]").all()
    (t0, x0), (t1, x1) = (
        (float(tick.text_content()), (box := tick.bounding_box())["x"] + box["width"] / 2)
        for tick in (ticks[0], ticks[-1])
    )
    return t0 + (pixel - x0) * (t1 - t0) / (x1 - x0), t1 - t0


def test_a_replays_page_opens_with_the_fault_zooms_and_leads_to_the_replay(rig, open_page):
    options = {"baseline": rig.baseline(), "out": rig.folder / "made"}
    (alert,) = rig.replay(record(6, push=(3, 9, 0.5)), **options)["alerts"]
    out = (rig.folder / "made").rename(rig.folder / "copied")
    page = open_page(out / "report.html")

    opening = page.locator(".change").first
    assert opening.bounding_box()["y"] < 150
    for words in ("Push or contact: knee", f"{alert['start']:.1f} s into the run", "still open"):
        assert words in opening.inner_text()
    links = page.get_by_role("link", name="replay").evaluate_all("all => all.map(a => a.href)")
    assert len(links) >= 2
    assert all(Path(unquote(link.removeprefix("file://"))).is_file() for link in links)

    first, second = page.locator(".log svg").all()[:2]
    whole = second.locator(".solid").get_attribute("d")
    drag(page, first, (0.45, 0.5), (0.65, 0.5))
    onset, span = time_under(second, second.locator(".alert").bounding_box()["x"])
    assert onset == pytest.approx(alert["start"], abs=0.01)
    assert span < 1.5
    first.dblclick()
    assert second.locator(".new-ticks text").count() == 0
    restored = second.locator(".solid").get_attribute("d")
    assert float(restored.split()[1]) == pytest.approx(float(whole.split()[1]), abs=0.01)
    first.press("+")
    assert 2 <= time_under(first, 0)[1] <= 3


def test_the_scatter_zooms_and_a_users_text_runs_nothing(tmp_path, open_page):
    markup = "</script><img src=x onerror=alert(1)>"
    records = [line(f"{markup}{i}", i, i + 0.1) for i in range(10)]
    (tmp_path / "records.jsonl").write_text("".join(records))
    alert = weak_motor(where=markup, message=f"{markup}. {markup}")
    Store(tmp_path, math.inf).append_alerts(
        [event_at(4, alert, robot_id=markup, replay_uri=markup)]
    )
    assert main(["report", str(tmp_path), "--html", str(tmp_path / "page.html")]) == 0
    page = open_page(tmp_path / "page.html")
    assert page.locator(".change").inner_text().count(markup) == 5

    scatter = page.get_by_role("img", name="Real against sim")
    drag(page, scatter, (0.4, 0.3), (0.7, 0.7))
    assert 2 <= scatter.locator(".case:visible").count() <= 5
