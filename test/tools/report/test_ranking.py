import pytest


def test_published_rankings_of_policies(data, report):
    folder = data / "simpler_env"
    ranking = report((folder / "google_robot.csv").read_bytes())["metrics"]["metric"]["ranking"]
    rows = [row.split("|")[1:-1] for row in (folder / "SOURCE.md").read_text().splitlines()]
    published = {
        row[0].strip(): [*map(float, row[1:])] for row in rows if row[1:] and "_" in row[0]
    }
    assert len(published) == 5
    for case, values in published.items():
        assert [ranking[case]["mmrv"], ranking[case]["pearson"]] == pytest.approx(values, abs=1e-6)
