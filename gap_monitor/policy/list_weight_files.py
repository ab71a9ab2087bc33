"""A script that prints, as JSON, the weight files of the ONNX model on its standard input.

If it fails, the last line of its standard error says why. ``weight_files`` runs it as a process of
its own, to keep the onnx package out of the node, so it imports nothing of gap_monitor.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

#: The most protobuf fields that are visited, which bounds the run time. A list of numbers or names
#: counts as one field.
MAX_FIELDS = 1_000_000

#: The messages that are a tensor, or that can lead to one.
_TENSOR_HOLDERS = {
    "AttributeProto",
    "FunctionProto",
    "GraphProto",
    "NodeProto",
    "SparseTensorProto",
    "TensorProto",
}


def tensors_in(model: Any) -> Iterator[Any]:
    """Yield every tensor in the model. onnx's own search is private, and skips sparse tensors."""
    pending = [model]
    field_count = 0
    while pending:
        message = pending.pop()
        if message.DESCRIPTOR.name == "TensorProto":
            yield message
        for field, value in message.ListFields():
            is_message_list = field.message_type and not hasattr(value, "ListFields")
            values = value if is_message_list else [value]
            field_count += len(values)
            if field_count > MAX_FIELDS:
                sys.exit(f"it is over the limit of {MAX_FIELDS} fields")
            if field.message_type and field.message_type.name in _TENSOR_HOLDERS:
                pending.extend(values)


def main() -> None:
    try:
        import onnx
    except ImportError:
        sys.exit("checking its weight files needs onnx: pip install onnx")
    content = sys.stdin.buffer.read()
    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # Which error depends on protobuf's backend.
        sys.exit("it is damaged")
    names = [
        entry.value
        for tensor in tensors_in(model)
        for entry in tensor.external_data
        if entry.key == "location"
    ]
    # protobuf gives bytes for a name that is not UTF-8.
    print(json.dumps(names, default=lambda name: name.decode(errors="replace")))


if __name__ == "__main__":
    main()
