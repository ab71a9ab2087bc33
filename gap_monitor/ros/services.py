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
        "acknowledge": (Acknowledge, lambda request: controls.acknowledge(request.id)),
        "pause": (Trigger, lambda _: controls.pause()),
        "resume": (Trigger, lambda _: controls.resume()),
        "relearn": (Trigger, lambda _: controls.relearn()),
        "save": (Trigger, lambda _: recorder.save()),
        "start_episode": (StartEpisode, lambda request: controls.start_episode(request.case_id)),
        "end_episode": (EndEpisode, lambda request: controls.end_episode(request.outcome)),
    }
    for name, (service_type, handler) in services.items():
        node.create_service(service_type, f"gap_monitor/{name}", partial(_answer, handler))


def _answer(handler: Callable[[Any], object], request: Any, response: Any) -> Any:
    """Call a service's handler, and put its result or its error into the response's message."""
    try:
        response.message, response.success = str(handler(request)), True
    except (InputError, OSError) as error:
        response.message, response.success = str(error), False
    return response
