"""The operator's services."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future as Writing
from functools import partial
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from gap_monitor.monitor.controls import Controls
from gap_monitor.recording.live_recorder import LiveRecorder
from gap_monitor.srv import Acknowledge, EndEpisode, Mark, StartEpisode
from gap_monitor.utils.errors import InputError


def offer_services(node: Node, controls: Controls, recorder: LiveRecorder) -> None:
    def relearn() -> str:
        sentences = controls.relearn(), recorder.persistence.how_to_undo_relearn()
        return ". ".join(filter(None, sentences))

    def after_writing(start: Callable[[Any], Writing[Any]]) -> Callable[[Any, Any], Awaitable[Any]]:
        """A service that answers once its file is on the disk. The node ticks on meanwhile."""

        async def serve(request: Any, response: Any) -> Any:
            writing, done = start(request), Future(executor=node.executor)
            writing.add_done_callback(done.set_result)
            await done
            return _answer(lambda _: writing.result(), request, response)

        return serve

    services: dict[str, tuple[Any, Callable[[Any], object]]] = {
        "acknowledge": (Acknowledge, lambda request: controls.acknowledge(request.id)),
        "pause": (Trigger, lambda _: controls.pause()),
        "resume": (Trigger, lambda _: controls.resume()),
        "relearn": (Trigger, lambda _: relearn()),
        "start_episode": (StartEpisode, lambda request: controls.start_episode(request.case_id)),
        "end_episode": (EndEpisode, lambda request: controls.end_episode(request.outcome)),
    }
    for name, (service_type, handler) in services.items():
        node.create_service(service_type, f"gap_monitor/{name}", partial(_answer, handler))
    writers: dict[str, tuple[Any, Callable[[Any], Writing[Any]]]] = {
        "save": (Trigger, lambda _: recorder.save()),
        "mark": (Mark, lambda request: recorder.mark(request.kind, request.note)),
    }
    # In a group of its own, a call that waits for the disk holds up no other service.
    for name, (service_type, start) in writers.items():
        serve, group = after_writing(start), MutuallyExclusiveCallbackGroup()
        node.create_service(service_type, f"gap_monitor/{name}", serve, callback_group=group)


def _answer(handler: Callable[[Any], object], request: Any, response: Any) -> Any:
    """Call a service's handler, and put its result or its error into the response's message."""
    try:
        response.message, response.success = str(handler(request)), True
    except InputError as error:
        response.message, response.success = str(error), False
    return response
