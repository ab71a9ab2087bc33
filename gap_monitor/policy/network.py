"""Loading a policy's network, from an ONNX file or the user's code, as a function of its inputs."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.policy.ports import Port, recurrent_pairs
from gap_monitor.policy.weight_files import check_weight_files
from gap_monitor.utils.errors import InputError, one_line, unknown
from gap_monitor.utils.files import read_bytes
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.user_code import load_function

#: Size limit, in bytes, of a model and of the weight file beside it. Each is read whole to be
#: hashed.
MAX_BYTES = 512 << 20
#: Limit on the number of values in all inputs together. Recurrent inputs are allocated at the size
#: that the file declares.
MAX_INPUT_VALUES = 1_000_000
#: Limit on the number of inputs, and on the number of outputs. Finding the recurrent inputs
#: compares each input with each output.
MAX_PORTS = 256
#: Timeout, in s, for one step of a network that has a ``Loop`` node and so may never finish.
MAX_SECONDS = 2.0

#: The type of a ``Loop`` node, as protobuf writes it.
_LOOP_NODE = b"\x22\x04Loop"
#: How PyTorch's files start: as a zip archive, or as a pickle in its older format.
_TORCH_SIGNATURES = (b"PK\x03\x04", b"\x80\x02\x8a")
_TORCH_SUFFIXES = (".pt", ".pth")
_TORCH_ADVICE = (
    "is a PyTorch file, which is never loaded because it can run code. Export it where it was "
    'trained: torch.onnx.export(torch.jit.load("policy.pt"), torch.zeros(1, INPUTS), '
    '"policy.onnx", input_names=["obs"], output_names=["actions"], dynamo=False). '
    "Isaac Lab's play.py writes exported/policy.onnx by itself"
)
#: What onnxruntime's errors say of an IR version, and of an opset, that came after it.
_TOO_NEW_SIGNS = ("Unsupported model IR version", "is till opset")
_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
    "tensor(uint8)": np.uint8,
    "tensor(bool)": np.bool_,
}
#: What exporters call the output with the actions, in order of preference.
_ACTION_OUTPUTS = ("deterministic_continuous_actions", "continuous_actions", "actions", "action")


@dataclass(frozen=True, kw_only=True)
class PolicyNetwork:
    """A loaded network, from an ONNX file or the user's code, with its inputs and output."""

    name: str
    hash: str
    #: Takes a flat array for each of ``inputs``, and the recurrent state (hidden_width,), which it
    #: updates in place. Returns the actions, unchecked: the user's code may return anything.
    run: Callable[[Sequence[Floats], Floats], Any]
    inputs: dict[str, int | None]  # The width of each non-recurrent input; None if not stated.
    output: str = ""  # The name of the output with the actions.
    output_width: int | None = None
    hidden_width: int = 0
    ports: dict[str, Port] = field(default_factory=dict)  # An ONNX network's inputs, by name.
    metadata: dict[str, str] = field(default_factory=dict)


def load_callable(target: str) -> PolicyNetwork:
    """The user's function from observation to action, which ``policy.callable`` names."""
    function, code_hash = load_function("policy.callable", target)
    return PolicyNetwork(
        name=Path(target).name,
        hash=code_hash,
        run=lambda inputs, _: function(inputs[0]),
        inputs={"observation": None},
    )


def withheld_callable() -> PolicyNetwork:
    """Stands in for code that may not run, so that the rest of the config can still be used."""
    return PolicyNetwork(name="", hash="", run=lambda *_: None, inputs={"observation": None})


def load_onnx(
    path: Path, output: str | None = None, max_values: int = MAX_INPUT_VALUES
) -> PolicyNetwork:
    """Load an ONNX network. ``output`` names its action output, which by default is guessed."""
    content = _read_model(path)
    model_hash = _hash_with_weights(path, content)
    session = _open_session(path)
    try:
        inputs = [Port(port.name, port.type, port.shape) for port in session.get_inputs()]
        outputs = [Port(port.name, port.type, port.shape) for port in session.get_outputs()]
        metadata = dict(session.get_modelmeta().custom_metadata_map)
    except UnicodeError:
        raise InputError(f"policy {path} is damaged: a name in it is no text") from None
    _check_ports(path, inputs, outputs, max_values)
    action, recurrent = _assign_outputs(inputs, outputs, output)
    infer = _with_timeout(session) if _LOOP_NODE in content else session.run
    runner = _OnnxRunner(infer, inputs, action.name, recurrent)
    return PolicyNetwork(
        name=path.name,
        hash=model_hash,
        run=runner.run,
        inputs={port.name: port.width for port in inputs if port.name not in recurrent},
        output=action.name,
        output_width=action.width,
        hidden_width=runner.hidden_width,
        ports={port.name: port for port in inputs},
        metadata=metadata,
    )


class _OnnxRunner:
    """Feeds flat arrays to a session. ``recurrent`` maps inputs to the outputs that feed them."""

    def __init__(
        self,
        infer: Callable[..., Any],
        inputs: Sequence[Port],
        action_output: str,
        recurrent: dict[str, str],
    ) -> None:
        observed = [port for port in inputs if port.name not in recurrent]
        hidden = [port for port in inputs if port.name in recurrent]
        bounds = list(accumulate((port.width or 0 for port in hidden), initial=0))
        self.hidden_width = bounds[-1]
        self._hidden_parts = [slice(start, end) for start, end in pairwise(bounds)]
        self._infer = infer
        self._formats = [
            (port.name, _DTYPES[port.type], port.feed_shape) for port in observed + hidden
        ]
        self._outputs = [action_output, *(recurrent[port.name] for port in hidden)]

    def run(self, inputs: Sequence[Floats], hidden: Floats) -> Any:
        if len(self._formats) == 1:  # Most policies; the check runs them many times a tick.
            name, dtype, shape = self._formats[0]
            return self._infer(self._outputs, {name: inputs[0].astype(dtype).reshape(shape)})[0]
        arrays = [*inputs, *(hidden[part] for part in self._hidden_parts)]
        feed: dict[str, object] = {
            name: array.astype(dtype).reshape(shape)
            for (name, dtype, shape), array in zip(self._formats, arrays, strict=True)
        }
        action, *new_states = self._infer(self._outputs, feed)
        for part, new_state in zip(self._hidden_parts, new_states, strict=True):
            hidden[part] = new_state.ravel()
        return action


def _read_model(path: Path) -> bytes:
    """The file's content, unless it is one that onnxruntime should not be given."""
    content = read_bytes("policy", path, MAX_BYTES)
    if content.startswith(_TORCH_SIGNATURES) or path.suffix in _TORCH_SUFFIXES:
        raise InputError(f"policy {path} {_TORCH_ADVICE}")
    try:
        check_weight_files(content)
    except ValueError as error:
        raise InputError(f"policy {path} is no usable ONNX file: {error}") from None
    return content


def _hash_with_weights(path: Path, content: bytes) -> str:
    """Hash the model together with ``NAME.data``, where PyTorch's exporter puts the weights."""
    digest = hashlib.sha256(content)
    weights = path.with_name(path.name + ".data")
    if weights.is_file():
        digest.update(read_bytes("policy weights", weights, MAX_BYTES))
    return digest.hexdigest()


def _open_session(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("an ONNX policy needs onnxruntime; see docs/install.md") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Only what is fatal.
    try:
        return onnxruntime.InferenceSession(
            str(path), options, ["CPUExecutionProvider"], enable_fallback=0
        )
    except Exception as error:  # onnxruntime's errors share no base class.
        message = f"policy {path} is no usable ONNX file: {one_line(error)}"
        if any(sign in str(error) for sign in _TOO_NEW_SIGNS):
            message = (
                f"policy {path} is in a newer format than onnxruntime {onnxruntime.__version__} "
                "reads. Export it with opset 21 or lower, and IR version 10 or lower"
            )
        elif ".data" in str(error) or "external data" in str(error).lower():
            message += f". Its weights may lie in {path.name}.data, which must be beside it"
        raise InputError(message) from None


def _check_ports(
    path: Path, inputs: Sequence[Port], outputs: Sequence[Port], max_values: int
) -> None:
    if not (0 < len(inputs) <= MAX_PORTS and 0 < len(outputs) <= MAX_PORTS):
        raise InputError(f"policy {path} needs 1 to {MAX_PORTS} inputs, and as many outputs")
    if sum(abs(math.prod(port.feed_shape)) for port in inputs) > max_values:
        raise InputError(f"policy {path}: its inputs are over the limit of {max_values} values")
    for port in inputs:
        if port.type not in _DTYPES:
            raise InputError(f"policy {path}: its input {port.name} is a {port.type}")


def _assign_outputs(
    inputs: Sequence[Port], outputs: Sequence[Port], requested: str | None
) -> tuple[Port, dict[str, str]]:
    """The output with the actions, and for each recurrent input the output that feeds it."""
    names = [port.name for port in outputs]
    if requested is not None and requested not in names:
        raise InputError(f"policy.output: {unknown('output', requested, names)}")
    action = requested or next((name for name in _ACTION_OUTPUTS if name in names), None)
    recurrent = recurrent_pairs(inputs, [port for port in outputs if port.name != action])
    if not action:
        action = next((name for name in names if name not in recurrent.values()), names[0])
    return outputs[names.index(action)], recurrent


def _with_timeout(session: Any) -> Callable[..., Any]:
    """``session.run``, stopped after MAX_SECONDS. Once stopped, every later call fails at once."""
    import onnxruntime

    options = onnxruntime.RunOptions()

    def infer(outputs: list[str], feed: Any) -> Any:
        timer = threading.Timer(MAX_SECONDS, setattr, (options, "terminate", True))
        timer.start()
        try:
            return session.run(outputs, feed, options)
        except Exception:
            if options.terminate:
                raise TimeoutError(f"a step is over the limit of {MAX_SECONDS:g} s") from None
            raise
        finally:
            timer.cancel()

    return infer
