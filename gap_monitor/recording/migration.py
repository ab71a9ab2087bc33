"""Bringing the snapshot of an older replay into today's layout of ``MonitorState``.

Version 1 holds the same values as version 2, under other names and grouped by other components.
Arrays are copied as they are stored. Its change detector was another: only the baseline and the
alarm carry over, so a change that starts later may be found at another moment than it was live.
"""

from gap_monitor.utils.json_types import JsonObject
from gap_monitor.utils.state import decode_array
from gap_monitor.version import __version__

#: Releases whose state this one can take over, so that their replays are resumed from the
#: snapshot. A replay from any other release is judged afresh.
RESUMABLE_RELEASES = ("0.1.0", __version__)

_RENAMED_RULES = {"sparing": "degraded"}


def migrate_snapshot(saved: JsonObject, version: int) -> JsonObject:
    """Convert a snapshot from a replay of format ``version`` to the current layout.

    Raises LookupError, TypeError, ValueError or AttributeError if ``saved`` is damaged.
    """
    return _from_version_1(saved) if version == 1 else saved


def _renamed(old: JsonObject, **old_keys: str) -> JsonObject:
    """Copy entries of ``old`` under new keys, which are given as ``new_key="old_key"``."""
    return {new_key: old[old_key] for new_key, old_key in old_keys.items()}


def _same(old: JsonObject, *keys: str) -> JsonObject:
    return {key: old[key] for key in keys}


def _history(old: JsonObject) -> JsonObject:
    return _renamed(old, time_buffer="_times", row_buffer="_rows", count="_count")


def _from_version_1(old: JsonObject) -> JsonObject:
    modes, streams = old["modes"], old["streams"]
    return {
        "gate": {
            "modes": _same(modes, "name", "paused")
            | _renamed(modes, latest="_latest", last_unwatched="_since"),
            "is_degraded": modes["sparing"],
        },
        "buffers": {
            "readings": old["readings"],
            "commands": _history(old["_commands"]),
            "goals": _history(old["_goals"]["_changes"]),
            "rates": _same(streams, "rates", "jitter")
            | _renamed(streams, counts="_counts", longest_gaps="_gaps", window_start="_since"),
        },
        "predictor": {
            "twin": _step_twin(old["twin"]),
            "predicted_at": old["_predicted_at"],
        },
        "checks": {
            **_stream_checks(streams),
            "dynamics": _dynamics_check(old["detector"]),
            "policy": {
                "cadence": old["_cadence"] and _cadence(old["_cadence"]),
                "comparison": old["policy_check"] and _policy_comparison(old["policy_check"]),
            },
            "shadow_twin": _episode_tracker(old["episodes"]),
            **({"perception": _perception_check(old["sensing"])} if old["sensing"] else {}),
        },
        "alerting": _alerting(old["verdicts"], old["alerts"]),
        "time": old["_time"],
    }


def _step_twin(old: JsonObject) -> JsonObject:
    return {"past": _history(old["_past"]), "trends": _history(old["_changes"])} | _renamed(
        old,
        estimate="state",
        readings="_readings",
        reading_times="_read_at",
        inertia="_inertia",
        bias_force="_load",
        ready_at="_ready_at",
        odometry_times="_last_two",
        recent_readings="_newest",
        roughness="_rough",
    )


def _stream_checks(old: JsonObject) -> JsonObject:
    base = old["_base"]
    seconds_equal, seconds_different = decode_array(base["_echo"], float).tolist()
    return {
        "topics": {"last_within_limit": old["_uncrowded"]},
        "joints": _renamed(
            old,
            previous="_last",
            sums="_travel",
            scale_fits="_fit",
            frozen_windows="_frozen",
            window_start="_travel_since",
        ),
        "base_motion": _renamed(
            base,
            previous="_last",
            sums="_sums",
            scale_fits="_fits",
            gyro_windows="_biases",
            window_start="_since",
            frozen_windows="_stuck",
            has_turned="has_turned",
        ),
        "odometry": {"seconds_equal": seconds_equal, "seconds_different": seconds_different}
        | _renamed(base, last_time="_echo_at", is_open_loop="_is_echo"),
    }


def _dynamics_check(old: JsonObject) -> JsonObject:
    alarm = _renamed(
        old,
        time_below_release="_quiet",
        time_on="_age",
        time_off="_rested",
        recent_peak="_slow_peak",
        last_near_peak="_fed",
        is_lasting="lasting",
    )
    return {"alarm": alarm} | _renamed(old, baseline="healthy", peaks="_peaks")


def _cadence(old: JsonObject) -> JsonObject:
    return {"changes": _history(old["_changes"]), "rate": old["_rate"]}


def _policy_comparison(old: JsonObject) -> JsonObject:
    steps, published = old["_steps"], old["published"]
    follower = _renamed(
        old["_follower"],
        memory="memory",
        uncorrected_action="_own_action",
        perturbed_hidden="_rival_hidden",
        garbled="_garbled",
        shift_counts="_shifts",
        guessed_steps="_doubt",
        settling_steps="unsettled",
        unknown_streak="_misses",
        pinned_streak="_pins",
        published_evidence="_proofs",
    )
    return {
        "samples": _history(old["_states"]),
        "pairs": _history(old["pairs"]),
        "follower": follower,
        "steps": {"steps": _history(steps["_waiting"])}
        | _renamed(
            steps,
            taken_until="_taken",
            last_sent="_last",
            last_sent_time="_sent_at",
            last_step_time="_stepped_at",
        ),
        "published": published and _published_observation(published),
    } | _renamed(
        old,
        latest_sample="_held",
        lag_counts="_lags",
        last_step_time="_stepped_at",
        last_command="last_command",
        missing_input="_lacks",
    )


def _published_observation(old: JsonObject) -> JsonObject:
    return {
        "received": _history(old["_heard"]),
        "pairs": _history(old["pairs"]),
        "previous_inputs": old["_before"],
    }


def _episode_tracker(old: JsonObject) -> JsonObject:
    episode = old["_open"]
    return {
        "pairing": _pairing(old["pairing"]),
        "episode": episode and episode | {"ended_by": episode["ended_by"] or None},
        "count": old["count"],
        "requested": old["_asked"] or None,
        "rule_held": old["_held"],
    }


def _pairing(old: JsonObject) -> JsonObject:
    shadow, failure = old["shadow"], old["failure"]
    return {
        "shadow": {"sent": _history(shadow["sent"])}
        | _same(shadow, "kind", "readings", "command")
        | _renamed(shadow, physics_state="state", policy_memory="_memory", time="_time"),
        "real": _evaluator(old["_real"]),
        "sim": _evaluator(old["_sim"]),
        "failure": failure and {"rule": failure[0], "where": "monitor", "text": failure[1]},
    } | _renamed(old, shadow_error="shadow_error", time="time", deadline="_limit")


def _evaluator(old: JsonObject) -> JsonObject:
    outcome = _renamed(
        old["outcome"],
        case_id="_case",
        seconds="_seconds",
        success_since="_since",
        is_judged="_judged",
        has_succeeded="succeeded",
    )
    outcome["events"] = {
        name: {"holds": holds, "count": count, "seconds": seconds}
        for name, (holds, count, seconds) in old["outcome"]["_events"].items()
    }
    return {"outcome": outcome} | _renamed(
        old,
        joint_totals="_totals",
        base_totals="_base_totals",
        saturation="_saturation",
        recent_actions="_actions",
        jerk_totals="_clock",
    )


def _perception_check(old: JsonObject) -> JsonObject:
    reports = old["_verdicts"]
    return {
        "is_live": old["is_live"],
        "reports": {
            topic: _same(report, "topic", "findings", "summary", "ready")
            for topic, report in reports.items()
        },
        "reported_at": {topic: report["time"] for topic, report in reports.items()},
        "running_since": old["_since"],
    }


def _alerting(verdicts: JsonObject, alerts: JsonObject) -> JsonObject:
    attribution = _renamed(
        verdicts,
        standing_gaps="known",
        is_change_explained="_absorbed",
    )
    tracked = {}
    for key, entry in alerts["_entries"].items():
        rule = _RENAMED_RULES.get(entry["rule"], entry["rule"])
        tracked[key.replace(entry["rule"], rule, 1)] = {
            "rule": rule,
            "updated_at": entry.get("worded", 0),
            "is_diagnosed": entry.get("diagnosed", False),
        } | _renamed(entry, first_seen="since", last_seen="seen", alert="alert")
    return {
        "attribution": attribution | {"second_cause": verdicts["_second"] or None},
        "acceptance": {"accepted": verdicts["accepted"]},
        "manager": {"tracked": tracked} | _renamed(alerts, cleared="_closed", last_id="_raised"),
    }
