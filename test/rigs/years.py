"""The records of a fleet over a year, with a wearing joint, repairs and recalibrations."""

import json
from datetime import datetime, timezone

import numpy as np
from scipy.signal import lfilter

from gap_monitor.recording.marks import Mark, append_mark
from gap_monitor.tools.report.records import ReportedEpisode, ReportedMetric, ReportedParameter
from gap_monitor.tools.report.selection import Selection
from gap_monitor.tools.report.wear import date_text
from rigs.leg import ROOT

START, DAY = 1_750_000_000, 86_400
UNITS, EACH_DAY = 10, 3
WEARING = "unit3", "knee/friction"
NEW_VALUES = {"hip/friction": 0.3, "knee/friction": 0.2, "knee/damping": 0.1, "knee/strength": 1.0}


def date_of(day):
    return date_text(START + day * DAY)


def until(day):
    return Selection(until=START + day * DAY)


def write_year(folder, seed, *, is_marked=True):
    """Returns the day on which ``WEARING`` reaches twice its friction.

    Each unit is repaired once, which shifts its parts and its gap, and is marked. The even ones are
    also recalibrated, and the odd ones get a new baseline. Neither of those is marked.
    """
    rng, days = np.random.default_rng(seed), np.arange(365 * EACH_DAY) / EACH_DAY
    onset, crossing = rng.uniform(100, 160), rng.uniform(280, 350)
    lines = []
    for number in range(UNITS):
        unit = f"unit{number}"
        repaired, renewed = rng.uniform(20, 100 if unit == WEARING[0] else 340, 2)
        if is_marked:
            time = datetime.fromtimestamp(START + repaired * DAY, timezone.utc)
            append_mark(folder, Mark(time=time, robot_id=unit, kind="repair", note="<b>belt"))
        steps = np.array([days >= repaired, days >= renewed], float)
        gaps = np.array([0.05, -0.08]) @ steps + rng.normal(0, 0.02, len(days))
        parameters = []
        for name, new in NEW_VALUES.items():
            size = -0.06 if "strength" in name else 0.25 * new
            noise = lfilter([0.03 * new], [1, -0.6], rng.normal(size=len(days)))
            values, baselines = new + size * steps.sum(axis=0), new + size * steps[1] * (number % 2)
            if (unit, name) == WEARING:
                values += (new - 2 * size) * np.maximum(days - onset, 0) / (crossing - onset)
            parameters.append((name, (values + noise).tolist(), baselines.tolist(), 0.06 * new))
        for i, day in enumerate(days.tolist()):
            record = {
                "case_id": f"episode_{i % EACH_DAY:04d}",
                "run_id": f"{unit}-{int(day)}",
                "robot_id": unit,
                "stamp": round((START + day * DAY) * 1e9),
                "calibration_hash": "b" if day >= renewed and not number % 2 else "a",
                "metrics": {"error": {"sim": 1.0, "real": 1 + gaps[i], "better": "less"}},
                "parameters": [
                    {"name": name, "value": v[i], "low": v[i] - half, "high": v[i] + half}
                    | {"baseline": baselines[i]}
                    for name, v, baselines, half in parameters
                ],
            }
            lines.append(json.dumps(record) + "\n")
    (folder / "records.jsonl").write_text("".join(lines))
    return crossing


def fleet_year(seed, *, every=0, change="calibration", season=0.0, swap=None, stray_day=None):
    """The episodes and marks of five units, and the day on which the first one's knee is worn.

    Its friction doubles, and the others' stays. The units ``change`` their calibration or their
    policy ``every`` so many days. All friction swings by the share ``season``, and by 2% from day
    to day. On day 200 the part ``swap`` of the first unit is swapped, and its baseline is learned
    again. On ``stray_day`` the clocks are twelve years ahead.
    """
    rng, days = np.random.default_rng(seed), np.arange(2 * 365) / 2 + 0.1
    onset, crossing = rng.uniform(30, 100), rng.uniform(270, 330)
    episodes, marks = [], []
    for number in range(5):
        unit, phase = f"unit{number}", rng.uniform(0, every)
        wear = np.maximum(days - onset, 0) / (crossing - onset) * (number == 0)
        versions = (days + phase) // (every or np.inf)
        is_renewed = (days > 200) & bool(swap) & (number == 0)
        if is_renewed.any():
            time = datetime.fromtimestamp(START + 200 * DAY, timezone.utc)
            marks.append(Mark(time=time, robot_id=unit, kind="part_swap"))
            wear[is_renewed] *= swap != "knee"
        daily = np.repeat(rng.normal(0, 0.02, 365), 2) + season * np.sin(2 * np.pi * days / 365)
        values = 0.2 * (1 + wear + daily + rng.normal(0, 0.04, len(days)))
        baselines = 0.2 * (1 + wear[400] * is_renewed)
        for day, value, baseline, version in zip(days, values, baselines, versions, strict=True):
            episode = ReportedEpisode(
                case_id="route",
                metrics={"error": ReportedMetric(0.0, float(value))},
                robot_id=unit,
                run_id=f"{unit}-{day:.0f}",
                stamp=round((START + (day + 4383 * (int(day) == stray_day)) * DAY) * 1e9),
                **{f"{change}_hash": str(version)},
            )
            knee = ReportedParameter("knee/friction", value, value - 0.02, value + 0.02, baseline)
            episodes.append((day, (episode, lambda knee=knee: [knee])))
    return episodes, marks, crossing


def write_many(folder, count, cases, parameters=10):
    """Whole records of ten units and two policies, with six metrics.

    With ten parameters a record has 3.6 kB, and with 70 it has the 13 kB of a quadruped's.
    """
    record = json.loads((ROOT / "test/fixtures/v1/records.jsonl").read_text().splitlines()[0])
    names = "success", "tracking_error", "final_error", "energy", "peak_effort", "peak_speed"
    metric = {"sim": "%f", "real": "%f", "gap": 0.0123456789012, "unit": "", "better": "more"}
    values = dict.fromkeys(("value", "low", "high", "baseline"), 0.12345678901234567)
    record |= {"case_id": "%s", "stamp": "%d", "robot_id": "unit%d", "policy_id": "%s"}
    record |= {"run_id": "run%d", "metrics": dict.fromkeys(names, metric)}
    record["parameters"] = [
        {"name": f"joint{n}/friction", "unit": "N m", **values} for n in range(parameters)
    ]
    first = "case_id", "stamp", "robot_id", "policy_id", "run_id"
    text = json.dumps({key: record.pop(key) for key in first} | record)
    template = text.replace('"%f"', "%.15f").replace('"%d"', "%d") + "\n"
    rng = np.random.default_rng(0)
    with (folder / "records.jsonl").open("w") as file:
        for first in range(0, count, 1000):  # Each thousand is a run of one unit and policy.
            run, scores = first // 1000, rng.normal(1, 0.1, (1000, 12))
            scores[:, :2] = scores[:, :2] > 0.9
            for n, row in enumerate(scores.tolist(), first):
                case = f"case{n % cases}" if cases else f"episode_{n - first:04d}"
                policy, stamp = "new" if run // 10 % 2 else "old", (START + 30 * n) * 10**9
                file.write(template % (case, stamp, run % 10, policy, run, *row))


def write_table(folder, count):
    """A CSV of the successes of two policies, on ten units and 50 cases."""
    successes = np.random.default_rng(0).random(count) < 0.9
    with (folder / "results.csv").open("w") as file:
        file.write("trial,case_id,policy_id,robot_id,sim_metric,real_metric\n")
        for n, success in enumerate(successes.tolist()):
            policy = "new" if n % 2 else "old"
            file.write(f"{n},case{n // 20 % 50},{policy},unit{n // 2 % 10},1,{success:d}\n")
