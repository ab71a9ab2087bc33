"""The operator's services."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from gap_monitor.monitor.controls import Controls
from gap_monitor.recording.recorder import Recorder
from gap_monitor.srv import Acknowledge, EndEpisode, StartEpisode
from gap_monitor.utils.errors import InputError


def offer_services(node: Node, controls: Controls, recorder: Recorder) -> None:
    services: dict[str, tuple[Any, Callable[[Any], object]]] = {
        "acknowledge": (Acknowledge, lambda asked: controls.acknowledge(asked.id)),
        "pause": (Trigger, lambda _: controls.pause()),
        "resume": (Trigger, lambda _: controls.resume()),
        "relearn": (Trigger, lambda _: controls.relearn()),
        "save": (Trigger, lambda _: recorder.save()),
        "start_episode": (StartEpisode, lambda asked: controls.start_episode(asked.case_id)),
        "end_episode": (EndEpisode, lambda asked: controls.end_episode(asked.outcome)),
    }
    for name, (kind, act) in services.items():
        node.create_service(kind, f"gap_monitor/{name}", partial(_answer, act))


def _answer(act: Callable[[Any], object], asked: Any, response: Any) -> Any:
    try:
        response.message, response.success = str(act(asked)), True
    except (InputError, OSError) as error:
        response.message, response.success = str(error), False
    return response
