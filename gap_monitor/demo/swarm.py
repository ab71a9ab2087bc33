"""Ten drones that fly in formation, each under the same policy. The first is the monitor's."""

from collections import deque
from typing import ClassVar

import mujoco
import numpy as np

from gap_monitor.demo import wire
from gap_monitor.demo.drone import ROTORS, Drone
from gap_monitor.demo.faults import Fault, Floats, apply_mechanical_fault, sizes_at
from gap_monitor.demo.plant import SECOND, Publish

#: By name: each peer's place in m from the first drone's, in two rows of five.
OFFSETS = {f"drone_{n + 1}": np.array([4.0 * (n % 5), 4.0 * (n // 5), 0]) for n in range(1, 10)}
#: s that a healthy radio link takes, at least and at most.
LINK_DELAYS = (0.01, 0.03)


class _Peer(Drone):
    TIMESTEP = SECOND // 500
    SENSOR_PERIOD = SECOND // 50

    def choose_goal(self, stamp: int, publish: Publish) -> None:
        """The swarm sets it."""


class Swarm(Drone):
    TOPICS: ClassVar = Drone.TOPICS | {f"{name}/odom": wire.ODOMETRY for name in OFFSETS}
    FAULTS: ClassVar = {
        "weak_unit": sizes_at(list(OFFSETS)[2:] + list(OFFSETS)[:2], 0.8),
        "slow_link": sizes_at(list(OFFSETS)[5:] + list(OFFSETS)[:5], 0.2),
    }
    CAUSES: ClassVar = {"weak_unit": "odd_unit"}
    TIME_AFTER_FAULT = 10.0

    def build(self, unit_rng: np.random.Generator) -> mujoco.MjModel:
        model = super().build(unit_rng)
        self._peers = {
            name: _Peer(seed=int(unit_rng.integers(1 << 30)), run=int(self.rng.integers(1 << 30)))
            for name in OFFSETS
        }
        self._delays = {name: unit_rng.uniform(*LINK_DELAYS) for name in OFFSETS}
        #: By peer: the messages that are on their way, each with its time of arrival.
        self._on_air: dict[str, deque[tuple[int, bytes]]] = {name: deque() for name in OFFSETS}
        for name, peer in self._peers.items():
            peer.data.qpos[:3] += OFFSETS[name]
        return model

    def sense(self, stamp: int, publish: Publish) -> None:
        super().sense(stamp, publish)
        if weak := self.active_faults.by_cause.pop("weak_unit", None):
            peer = self._peers[weak.where]
            for rotor in ROTORS:
                fault = Fault("actuator_strength", weak.start, rotor, weak.size)
                apply_mechanical_fault(peer.model, peer.data, fault)
        for name, on_air in self._on_air.items():
            self._run_peer(name, stamp, self.goal + OFFSETS[name])
            while on_air and on_air[0][0] <= stamp:
                publish(f"{name}/odom", on_air.popleft()[1])

    def _run_peer(self, name: str, stamp: int, goal: Floats) -> None:
        peer = self._peers[name]
        peer.epoch, peer.goal = self.epoch, goal
        delay = self._delays[name] + self.active_faults.size("slow_link", name, 0)

        def send(topic: str, raw: bytes) -> None:
            if topic == "odom" and peer.every(2 * peer.SENSOR_PERIOD):
                self._on_air[name].append((stamp + round(delay * SECOND), raw))

        peer.run(lambda: stamp + peer.SENSOR_DELAY, send)
