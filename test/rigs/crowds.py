"""The demo's forklift among people and its swarm, in virtual time, and trackers with flaws."""

from typing import ClassVar

import numpy as np

from gap_monitor.config.agents import DETECTIONS, AgentTopicConfig
from gap_monitor.demo.crowd import TRACKER_NOISE, CrowdedForklift
from gap_monitor.demo.robots import robot_named, simulate
from gap_monitor.demo.walkers import MEETING_TIME
from gap_monitor.io.agents.encoder import encode_sighting
from gap_monitor.io.logs.message_log import StreamLog
from gap_monitor.monitor.builder import build_monitor
from gap_monitor.monitor.setup import Setup
from gap_monitor.monitor.summary import final_alerts
from gap_monitor.signals.sightings import Sighting

CROWD_CONFIG, SWARM_CONFIG = robot_named("crowd").config, robot_named("swarm").config
BY_DETECTIONS = "agents.topics={topic: people, type: Detection3DArray}"


class DetectingForklift(CrowdedForklift):
    """Its tracker sends ids. Each second, a track is lost and two ids switch with these chances."""

    TOPICS: ClassVar = CrowdedForklift.TOPICS | {"people": DETECTIONS}
    LOSS_CHANCE = SWITCH_CHANCE = 0.0

    def build(self, unit_rng):
        self._ids, self._lost_until, self._flaws = {}, {}, np.random.default_rng(1)
        return super().build(unit_rng)

    def publish_people(self, stamp, publish):
        now, rng, people = self.active_faults.now, self._flaws, self.walkers.present
        for walker in people:
            self._ids.setdefault(walker.number, walker.number)
            if rng.random() < self.LOSS_CHANCE / 10:  # It comes back under a new id.
                self._lost_until[walker.number] = now + rng.uniform(0.2, 2.0)
                self._ids[walker.number] = int(rng.integers(1000, 10**6))
        if len(people) > 1 and rng.random() < self.SWITCH_CHANCE / 10:
            first, second = (people[i].number for i in rng.choice(len(people), 2, replace=False))
            self._ids[first], self._ids[second] = self._ids[second], self._ids[first]
        seen = [walker for walker in people if self._lost_until.get(walker.number, 0) <= now]
        places = np.array([(w.position.real, w.position.imag, 0) for w in seen]).reshape(-1, 3)
        ids = np.array([self._ids[walker.number] for walker in seen], np.int64)
        sighting = Sighting(0, 0, 0, self.rng.normal(places, TRACKER_NOISE), ids, 0 * ids)
        publish("people", encode_sighting(sighting, AgentTopicConfig(topic="people"), stamp))


class FlakyForklift(DetectingForklift):
    LOSS_CHANCE, SWITCH_CHANCE = 0.15, 0.5


def frames_of(setup, plant, seconds):
    return StreamLog(simulate(plant, seconds), seconds, setup.config, setup.robot.layout).frames()


def only_agents(*overrides):
    """The forklift's setup, with none of the checks of its own motion, which take most time."""
    modes = "modes={work: {checks: [agents]}}"
    return Setup.load(CROWD_CONFIG, [BY_DETECTIONS, modes, *overrides])


def watched(setup, plant, seconds, until_alert=False):
    """The monitor after a run, and its alerts."""
    monitor, alerts = build_monitor(setup, executor=None, sensor_watch=None), []
    for frame in frames_of(setup, plant, seconds):
        alerts += monitor.step(frame).alerts
        if until_alert and any(alert.kind == "change" for alert in alerts):
            break
    return monitor, final_alerts(alerts)


def have_met(plant):
    """How many people have reached the point at which they were to meet the robot."""
    return plant.walkers.count - sum(walker.age < MEETING_TIME for walker in plant.walkers.present)
