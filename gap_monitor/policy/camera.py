"""A policy that takes pictures beside its observation, and may give a *chunk* of actions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gap_monitor.config.schema import Config
from gap_monitor.policy.contract import Policy, PolicyError, checked_output
from gap_monitor.policy.network import load_onnx
from gap_monitor.policy.ports import Port
from gap_monitor.signals.layout import Layout
from gap_monitor.utils.errors import InputError, unknown
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.resizing import resized

#: The limit on the values in all inputs together. It holds four pictures of 1280 by 720.
MAX_INPUT_VALUES = 12_000_000

Pictures = Mapping[str, NDArray[np.uint8]]  # (height, width, 3) RGB of any size, by topic.


class ImageInput(NamedTuple):
    topic: str
    width: int
    height: int
    has_channels_first: bool
    white: float  # The value of full brightness.

    @classmethod
    def of(cls, port: Port, topic: str) -> "ImageInput":
        """Raises ``InputError`` unless the port takes one RGB picture of a stated size."""
        *leading, first, second, third = [1, 1, 1, *port.feed_shape]
        has_channels_first = first == 3 and third != 3
        height, width = (second, third) if has_channels_first else (first, second)
        if (
            max(leading, default=1) > 1
            or not (has_channels_first or third == 3)
            or min(height, width) < 2
        ):
            raise InputError(
                f"policy.images: {port.name} has the shape {port.shape}, and not that of one RGB "
                "picture of a fixed size"
            )
        return cls(topic, width, height, has_channels_first, 255 if "uint8" in port.type else 1)

    def values(self, picture: NDArray[np.uint8]) -> Floats:
        values: Floats = resized(picture, self.width, self.height).astype(float) * (
            self.white / 255
        )
        return (values.transpose(2, 0, 1) if self.has_channels_first else values).ravel()


class CameraPolicy:
    """The config's policy, if it has ``images``. The constructor raises ``InputError``.

    Attributes:
        contract: Makes the rest of the observation, and turns each action into a command.
        images: By the name of the network's input.
    """

    def __init__(self, config: Config, layout: Layout) -> None:
        self._made_from = config, layout
        settings = config.policy
        assert settings is not None
        assert settings.path is not None
        self._network = network = load_onnx(settings.path, settings.output, MAX_INPUT_VALUES)
        for name in settings.images.keys() - network.inputs.keys():
            raise InputError(f"policy.images: {unknown('input', name, network.inputs)}")
        self.images = {
            name: ImageInput.of(network.ports[name], topic)
            for name, topic in settings.images.items()
        }
        others = {name: width for name, width in network.inputs.items() if name not in self.images}
        if not others:
            raise InputError(f"policy {network.name} needs an input for policy.observation too")
        blind = replace(network, inputs=others, output_width=None)
        self.contract = Policy(config, layout, allow_code=False, network=blind)
        self._steps = settings.action_steps
        if (network.output_width or 0) % (actions := len(self.contract.joints)):
            raise InputError(
                f"policy {network.name} gives {network.output_width} numbers, which are no chunk "
                f"of actions for {actions} joints"
            )

    def __reduce__(self) -> tuple[type["CameraPolicy"], tuple[Config, Layout]]:
        """The worker loads the network anew, as a session of ONNX Runtime cannot be sent."""
        return CameraPolicy, self._made_from

    def chunk(self, memory: Floats, pictures: Pictures) -> Floats:
        """(steps, actions): those that are carried out before the policy looks again.

        ``memory`` holds the newest observation. Raises ``PolicyError``.
        """
        contract, others = self.contract, iter(self.contract.encoded_inputs(memory))
        inputs = [
            image.values(pictures[image.topic])
            if (image := self.images.get(name))
            else next(others)
            for name in self._network.inputs
        ]
        output = checked_output(self._network, inputs, memory[contract.slots.actor_hidden])
        if not len(output) or len(output) % len(contract.joints):
            raise PolicyError(f"returned {len(output)} values for {len(contract.joints)} joints")
        return output.reshape(-1, len(contract.joints))[: self._steps]

    def commands(self, readings: Floats, goal: Floats, pictures: Pictures) -> Floats:
        """(steps, actions): the commands of a controller that starts in this state."""
        contract, commands = self.contract, []
        memory = contract.observe(contract.initial_memory(), readings, goal)
        memory[contract.slots.command] = contract.holding_command(readings)
        for action in self.chunk(memory, pictures):
            contract.actuate(memory, readings, action)
            commands.append(memory[contract.slots.command].copy())
        return np.array(commands)
