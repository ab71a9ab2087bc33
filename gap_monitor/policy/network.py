"""Loading a policy as a function from observation to action."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gap_monitor.config import schema
from gap_monitor.core.jit import Floats
from gap_monitor.errors import InputError, one_line, unknown
from gap_monitor.files import read_bytes

MAX_BYTES = 512 << 20
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


@dataclass(frozen=True)
class Network:
    name: str
    hash: str
    function: Callable[[Floats], Any]
    inputs: int | None = None  # Widths, where the file states them.
    outputs: int | None = None


def load_network(settings: schema.Policy, *, allow_code: bool) -> Network:
    if settings.path is not None:
        return _load_onnx(settings.path)
    if not allow_code:
        raise InputError(
            f"policy.callable would run Python code ({settings.callable}). If you trust it, "
            "pass --allow-code (allow_code:=true to ros2 launch)"
        )
    return _load_callable(str(settings.callable))


def _load_onnx(path: Path) -> Network:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("an ONNX policy needs onnxruntime: pip install onnxruntime") from None
    digest = hashlib.sha256(read_bytes("policy", path, MAX_BYTES))
    weights = path.with_name(path.name + ".data")
    if weights.is_file():
        digest.update(read_bytes("policy weights", weights, MAX_BYTES))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise InputError(f"policy {path} is no usable ONNX file: {one_line(error)}") from None
    inputs, output = session.get_inputs(), session.get_outputs()[0]
    if len(inputs) != 1 or inputs[0].type not in _TYPES:
        listed = ", ".join(f"{port.name} ({port.type})" for port in inputs)
        raise InputError(f"policy {path} should have one floating-point input, not: {listed}")
    name, dtype = inputs[0].name, _TYPES[inputs[0].type]
    shape = [1] * (len(inputs[0].shape) - 1) + [-1]

    def run(observation: Floats) -> Any:
        return session.run([output.name], {name: observation.astype(dtype).reshape(shape)})[0]

    return Network(path.name, digest.hexdigest(), run, _width(inputs[0]), _width(output))


def _width(port: Any) -> int | None:
    return port.shape[-1] if port.shape and isinstance(port.shape[-1], int) else None


def _load_callable(target: str) -> Network:
    where, _, name = target.rpartition(":")
    try:
        if where.endswith(".py"):
            spec = importlib.util.spec_from_file_location("_gap_monitor_policy", where)
            assert spec is not None
            assert spec.loader is not None
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(where)
    except (Exception, SystemExit) as error:
        problem = f"{type(error).__name__}: {one_line(error)}"
        raise InputError(f"policy.callable: importing {where} failed with {problem}") from None
    function = getattr(module, name, None)
    if not callable(function):
        valid = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise InputError(f"policy.callable: {unknown('function', name, valid)}")
    file = getattr(module, "__file__", None)
    source = Path(file).read_bytes() if file else where.encode()
    digest = hashlib.sha256(source + name.encode()).hexdigest()
    return Network(f"{Path(where).name}:{name}", digest, function)
