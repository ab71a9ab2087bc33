"""Loading a policy as a function from its inputs to an action."""

import hashlib
import math
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gap_monitor.policy.weight_files import check_weight_files
from gap_monitor.utils.errors import InputError, one_line, unknown
from gap_monitor.utils.files import read_bytes
from gap_monitor.utils.jit import Floats
from gap_monitor.utils.user_code import load_function

MAX_BYTES, MAX_VALUES, MAX_PORTS = 512 << 20, 1_000_000, 256
#: s that one step of a network with a loop may take.
MAX_SECONDS = 2.0
_LOOP = b"\x22\x04Loop"  # A node's type, as protobuf writes it.
_TYPES = {
    "tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16,
    "tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(bool)": np.bool_,
}  # fmt: skip
_ACTIONS = ("deterministic_continuous_actions", "continuous_actions", "actions", "action")
_RECURRENT = re.compile(r"(^|[_.])([hc]x?\d*|hidden|state|cell|memory|rnn|lstm|gru)", re.I)
_DIRECTION = re.compile(r"in(put)?|out(put)?|next|new|prev|[_.]", re.I)
TORCH_ADVICE = (
    "is a PyTorch file, which is never loaded because it can run code. Export it where it was "
    'trained: torch.onnx.export(torch.jit.load("policy.pt"), torch.zeros(1, INPUTS), '
    '"policy.onnx", input_names=["obs"], output_names=["actions"], dynamo=False). '
    "Isaac Lab's play.py writes exported/policy.onnx by itself"
)


@dataclass(frozen=True)
class Network:
    """``run`` takes the inputs and the recurrent state, which it updates in place."""

    name: str
    hash: str
    run: Callable[[Sequence[Floats], Floats], Any]
    inputs: dict[str, int | None]  # Widths, where the file states them.
    outputs: int | None = None
    hidden: int = 0
    metadata: dict[str, str] = field(default_factory=dict)
    output: str = ""


class _Port(NamedTuple):
    name: str
    type: str
    shape: list[int | str | None]


def load_onnx(path: Path, output: str | None = None) -> Network:
    content = read_bytes("policy", path, MAX_BYTES)
    if content.startswith((b"PK\x03\x04", b"\x80\x02\x8a")) or path.suffix in (".pt", ".pth"):
        raise InputError(f"policy {path} {TORCH_ADVICE}")
    try:
        check_weight_files(content)
    except ValueError as error:
        raise InputError(f"policy {path} is no usable ONNX file: {error}") from None
    digest, weights = hashlib.sha256(content), path.with_name(path.name + ".data")
    if weights.is_file():
        digest.update(read_bytes("policy weights", weights, MAX_BYTES))
    session = _session(path)
    try:
        ports, results = (
            [_Port(own.name, own.type, own.shape) for own in side]
            for side in (session.get_inputs(), session.get_outputs())
        )
        metadata = dict(session.get_modelmeta().custom_metadata_map)
    except UnicodeError:
        raise InputError(f"policy {path} is damaged: a name in it is no text") from None
    _check_ports(path, ports, results)
    names = [result.name for result in results]
    if output is not None and output not in names:
        raise InputError(f"policy.output: {unknown('output', output, names)}")
    chosen = output or next((name for name in _ACTIONS if name in names), None)
    carried = _recurrent_pairs(ports, [result for result in results if result.name != chosen])
    chosen = chosen or next((name for name in names if name not in carried.values()), names[0])
    fed = [port for port in ports if port.name not in carried]
    kept = [port for port in ports if port.name in carried]
    ends = np.cumsum([0, *(_width(port) or 0 for port in kept)]).tolist()
    forms = [(port.name, _TYPES[port.type], _shape(port)) for port in (*fed, *kept)]
    wanted = [chosen, *(carried[port.name] for port in kept)]
    infer = _watched(session) if _LOOP in content else session.run
    parts = [slice(start, end) for start, end in pairwise(ends)]

    def run(inputs: Sequence[Floats], hidden: Floats) -> Any:
        if len(forms) == 1:
            name, kind, shape = forms[0]
            return infer(wanted, {name: inputs[0].astype(kind).reshape(shape)})[0]
        arrays = zip(forms, [*inputs, *(hidden[part] for part in parts)], strict=True)
        feed: Any = {name: own.astype(kind).reshape(shape) for (name, kind, shape), own in arrays}
        action, *states = infer(wanted, feed)
        for part, state in zip(parts, states, strict=True):
            hidden[part] = state.ravel()
        return action

    return Network(
        path.name,
        digest.hexdigest(),
        run,
        {port.name: _width(port) for port in fed},
        _width(results[names.index(chosen)]),
        ends[-1],
        metadata,
        chosen,
    )


def _check_ports(path: Path, ports: Sequence[_Port], results: Sequence[_Port]) -> None:
    if not (0 < len(ports) <= MAX_PORTS and 0 < len(results) <= MAX_PORTS):
        raise InputError(f"policy {path} needs 1 to {MAX_PORTS} inputs, and as many outputs")
    if sum(abs(math.prod(_shape(port))) for port in ports) > MAX_VALUES:
        raise InputError(f"policy {path}: its inputs are over the limit of {MAX_VALUES} values")
    for port in ports:
        if port.type not in _TYPES:
            raise InputError(f"policy {path}: its input {port.name} is a {port.type}")


def _session(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("an ONNX policy needs onnxruntime: pip install onnxruntime") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(
            str(path), options, ["CPUExecutionProvider"], enable_fallback=0
        )
    except Exception as error:  # onnxruntime's errors share no base class.
        lost = ".data" in str(error) or "external data" in str(error).lower()
        hint = f". Its weights may lie in {path.name}.data, which must be beside it" * lost
        raise InputError(f"policy {path} is no usable ONNX file: {one_line(error)}{hint}") from None


def _watched(session: Any) -> Callable[..., Any]:
    """Runs a network that may never finish. Once stopped, it is not tried again."""
    import onnxruntime

    options = onnxruntime.RunOptions()

    def infer(wanted: list[str], feed: Any) -> Any:
        timer = threading.Timer(MAX_SECONDS, setattr, (options, "terminate", True))
        timer.start()
        try:
            return session.run(wanted, feed, options)
        except Exception:
            if options.terminate:
                raise TimeoutError(f"a step is over the limit of {MAX_SECONDS:g} s") from None
            raise
        finally:
            timer.cancel()

    return infer


def _recurrent_pairs(ports: Sequence[Any], results: Sequence[Any]) -> dict[str, str]:
    """By input that carries state from step to step, the output that it comes from."""
    pairs: dict[str, str] = {}
    for by_name, port, result in product((True, False), ports[1:], results):
        alike = _DIRECTION.sub("", port.name) == _DIRECTION.sub("", result.name)
        named = alike if by_name else _RECURRENT.search(port.name) and _width(result)
        fits = _width(port) and _width(result) in (None, _width(port))
        if named and fits and port.name not in pairs and result.name not in pairs.values():
            pairs[port.name] = result.name
    return pairs


def _shape(port: Any) -> list[int]:
    """Axes of no stated size are batches of one, except that a last one takes what is given."""
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    return shape if _width(port) else [*shape[:-1], -1]


def _width(port: Any) -> int | None:
    if port.shape and not isinstance(port.shape[-1], int):
        return None
    return math.prod(size for size in port.shape if isinstance(size, int))


def load_callable(target: str) -> Network:
    function, digest = load_function("policy.callable", target)
    label = Path(target).name
    return Network(label, digest, lambda inputs, _: function(inputs[0]), {"observation": None})


def withheld_callable(_target: str) -> Network:
    """Stands in for code that may not run, so that the rest of the config can still be used."""
    return Network("", "", lambda *_: None, {"observation": None})
