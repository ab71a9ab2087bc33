"""A camera policy whose plant is drawn by PyBullet, against the twin's renders."""

import json
import math
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from gap_monitor import InputError
from gap_monitor.checks.perception.cameras.judge import CameraJudge
from gap_monitor.checks.results import EpisodePlayed
from gap_monitor.config.perception import IMAGE
from gap_monitor.diagnosis import jobs
from gap_monitor.episodes.rendered import RenderedEpisodeJob
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import offline_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.recording.events import decode_result, encode_result
from gap_monitor.recording.recorder import Recorder
from gap_monitor.tools.parallel.local import forked_imap
from gap_monitor.tools.replay.baseline import learn_baseline
from gap_monitor.twin.rendering import RenderingError, TwinCameras, View
from gap_monitor.utils.resizing import resized

pytest.importorskip("pybullet", reason="needs PyBullet: make test-data")
from rigs.bullet.reacher import TOPIC, BulletReacher, Looks, watch

pytestmark = [pytest.mark.usefixtures("undiagnosed", "data"), pytest.mark.xdist_group("reacher")]
ONSET, SECONDS = 1.5, 5.0


def load(*overrides):
    return Setup.load(BulletReacher.CONFIG, overrides)


@pytest.fixture(scope="module")
def rendered():
    setup = load()
    with closing(TwinCameras(setup.perception.visual_model)) as cameras:
        try:
            cameras.picture(setup.robot.home, View("front", 16, 16))
        except RenderingError as error:
            pytest.skip(str(error))


@pytest.fixture(scope="module")
def learned(rendered):
    setup = load()
    log = StreamLog(BulletReacher().messages(14), 14, setup.config, setup.robot.layout)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "find_standing_gaps", lambda *_, **__: [])
        return learn_baseline(setup, [log.frames()])[0]


def alerts_with(setup, looks):
    alerts = watch(setup, BulletReacher(looks, ONSET, run=1), SECONDS).alerts
    assert all(alert.start > ONSET for alert in alerts)
    return [alert for alert in alerts if alert.where == TOPIC]


def test_another_renderer_alone_is_no_fault(learned):
    assert watch(learned, BulletReacher(run=1), SECONDS).alerts == []


def test_a_moved_camera_is_named_with_its_angle(learned):
    (alert,) = alerts_with(learned, Looks(yaw=0.05))
    assert (alert.cause, alert.level) == ("image_shift", "warn")
    assert alert.estimate == pytest.approx(0.05, rel=0.2)


def test_dimmed_light_is_named_with_its_effect_on_the_policy(learned):
    (alert,) = alerts_with(learned, Looks(light=0.5))
    assert alert.cause == "image_shift"
    assert "commands" in alert.message


def test_another_colour_is_named_by_its_body(learned):
    (alert,) = alerts_with(learned, Looks(part=(0.15, 0.7, 0.1)))
    assert alert.level == "warn"
    assert alert.message.startswith("part has another colour")


def test_a_distractor_is_found_by_its_region_only_if_it_misleads_the_policy(learned):
    (alert,) = alerts_with(learned, Looks(clutter=(0.8, 0.15, 0.1)))
    assert "most by the picture's right" in alert.message
    assert alerts_with(learned, Looks(clutter=(0.5, 0.5, 0.5))) == []


def test_a_standing_delay_hides_no_moved_camera(learned, monkeypatch):
    def always_late(_, look):
        look.report("always_late", "It is late", 0.2, "s")

    monkeypatch.setattr(CameraJudge, "_judge_standing_age", always_late)
    alerts = watch(learned, BulletReacher(Looks(yaw=0.05), ONSET, run=1), SECONDS).alerts
    assert [alert.cause for alert in alerts] == ["sensor_delay", "image_shift"]


def test_a_robot_that_holds_still_keeps_its_gap_in_action(learned):
    watched = watch(learned, BulletReacher(run=1, is_still=True), SECONDS)
    assert [alert for alert in watched.alerts if alert.where == TOPIC] == []
    assert watched.summary["action_gap"]["high"] < 0.3


def test_a_baseline_from_before_the_renders_is_a_blind_spot_and_no_fault(learned):
    entry = learned.sensor_baselines[TOPIC]
    new = "light", "action_gap", "squared_travel"
    entry = entry | {
        part: {name: sums for name, sums in entry.get(part, {}).items() if name not in new}
        for part in ("measures", "first")
    }
    older = replace(learned, sensor_baselines={TOPIC: entry})
    watched = watch(older, BulletReacher(Looks(part=(0.15, 0.7, 0.1))), 3.5)
    assert [alert for alert in watched.alerts if alert.where == TOPIC] == []
    assert "its baseline has no such comparison" in [spot.why for spot in watched.blind_spots]


def test_a_square_picture_is_the_whole_view_squeezed(rendered):
    setup, square = load(), View("front", 96, 96)
    with closing(TwinCameras(setup.perception.visual_model)) as cameras:
        whole = cameras.picture(setup.robot.home, View("front", 128, 96))
        assert (
            cameras.picture(setup.robot.home, square) == resized(whole, square.width, square.height)
        ).all()


def test_an_episode_is_not_played_with_a_replaced_policy():
    setup = load()
    readings = np.zeros(len(setup.robot.layout.state))
    job = RenderedEpisodeJob(0, "case", setup.robot.home, readings, np.zeros(0), "another hash")
    assert "has changed" in job.run(setup.config, setup.robot).problem


def test_the_summary_has_the_cameras_pose_and_blur_for_training(rendered):
    summary = watch(load(), BulletReacher(Looks(yaw=0.04, pitch=-0.03, blur=2)), 2).summary
    focal_length = 48 / math.tan(math.radians(22.5))
    assert summary["yaw"]["mean"] == pytest.approx(0.04, abs=0.01)
    assert summary["pitch"]["mean"] == pytest.approx(-0.03, abs=0.01)
    assert summary["blur"]["mean"] == pytest.approx(2 / focal_length, rel=0.3)


@pytest.mark.parametrize(("looks", "real"), [(Looks(), 1), (Looks(yaw=0.2), 0)])
def test_the_twin_runs_the_policy_on_its_own_renders(rendered, looks, real):
    plant = BulletReacher(looks, run=1, is_still=True)
    bearing = math.atan2(*plant.part_position[1::-1])
    is_there = f"[waist/position > {bearing - 0.06:.3f}, waist/position < {bearing + 0.06:.3f}]"
    setup = load("episodes.duration=1.5", f"episodes.success={is_there}")
    record = watch(setup, plant, 1.7).records[0]
    assert record.shadow == "policy"
    assert (record.metrics["success"].sim, record.metrics["success"].real) == (1, real)


def test_without_a_renderer_the_state_and_the_record_say_so(monkeypatch):
    monkeypatch.delattr(mujoco, "egl", raising=False)
    monkeypatch.setitem(sys.modules, "mujoco.egl", None)
    watched = watch(load("episodes.duration=1"), BulletReacher(), 3)
    assert any("EGL cannot render here" in spot.why for spot in watched.blind_spots)
    assert "EGL cannot render here" in " ".join(watched.records[0].notes)
    assert watched.records[0].shadow != "policy"


def images_of_run(folder, looks, has_pictures=True):
    setup = load("policy=null")
    recorder = Recorder(offline_monitor(setup), folder)
    messages = BulletReacher(looks).messages(2.2)
    for frame in StreamLog(messages, 2.2, setup.config, setup.robot.layout).frames():
        for message in frame.sensor_messages * has_pictures:
            recorder.add(f"/{message.topic}", IMAGE, message.raw)
            recorder.add(f"/wrist/{message.topic}", IMAGE, b"another camera's")
        recorder.step(frame)
    recorder.finish()
    words = ["images", BulletReacher.CONFIG, folder, "--network=none", "--json"]
    command = [sys.executable, "-m", "gap_monitor", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_images_pairs_the_frames_of_a_replay_with_renders(rendered, tmp_path):
    likenesses = []
    for name, looks in ("as modelled", Looks()), ("turned", Looks(yaw=0.05)):
        pairs = json.loads(images_of_run(tmp_path / name, looks).stdout)["pairs"]
        assert len(pairs) in (4, 5)
        likenesses.append([pair["ssim"] for pair in pairs])
    assert min(likenesses[0]) > max(likenesses[1])


def test_images_says_why_a_replay_has_no_pictures(rendered, tmp_path):
    refused = images_of_run(tmp_path, Looks(), has_pictures=False)
    assert "only if episodes.record lists the topic" in refused.stderr


def test_a_fork_of_a_process_that_has_rendered_refuses_and_does_not_hang(rendered):
    def render(_):
        setup = load()
        with pytest.raises(RenderingError) as refusal:
            TwinCameras(setup.perception.visual_model).picture(
                setup.robot.home, View("front", 8, 8)
            )
        return str(refusal.value)

    assert "forked" in next(forked_imap(render, [None], 1))


def test_a_played_episode_is_stored_whole_in_a_replay():
    played = EpisodePlayed(12, ((0.5, {"success": 0.0}), (1.0, {"success": 1.0, "energy": 2.5})))
    assert decode_result(encode_result(played)) == played


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("perception.camera.model_camera=fronnt", "front"),
        ("perception.camera.model_camera=null", "needs a perception.camera with a model_camera"),
        (f"policy.images={{picture: {TOPIC}}}", "input 'picture'"),
        (f"policy.images={{observation.state: {TOPIC}}}", "not that of one RGB picture"),
    ],
)
def test_a_wrong_config_is_refused_by_its_cause(override, words):
    with pytest.raises(InputError, match=words):
        load(override)
