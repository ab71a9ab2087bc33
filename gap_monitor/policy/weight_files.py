"""The files that an ONNX model takes weights from. Older onnxruntimes open any that it names."""

from collections.abc import Iterator
from pathlib import PurePosixPath

#: From onnx.proto: by message, the numbers of the fields that lead to a tensor's external data.
_PARTS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "entry"},
}
_KEY = b"location"
_NUMBER, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
MAX_FIELDS = 1_000_000


def check_weight_files(model: bytes) -> None:
    """Raises ``ValueError`` unless they all lie in or below the model's folder."""
    waiting, count = [("model", memoryview(model))] if _KEY in model else [], 0
    while waiting:
        kind, message = waiting.pop()
        entry = {}
        for number, content in _fields(message):
            if (count := count + 1) > MAX_FIELDS:
                raise ValueError(f"it is over the limit of {MAX_FIELDS} fields")
            if content is not None and kind == "entry":
                entry[number] = bytes(content)
            elif content is not None and number in _PARTS[kind]:
                waiting.append((_PARTS[kind][number], content))
        if entry.get(1) == _KEY:
            name = entry.get(2, b"").decode(errors="replace")
            # onnxruntime takes a name that starts with a star for an address in memory.
            if name.startswith(("/", "*")) or ".." in PurePosixPath(name).parts:
                raise ValueError(f"it names weights outside its folder, in {name[:200]!r}")


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview | None]]:
    """Each field's number, with its content unless that is a number."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, form = divmod(tag % 2**32, 8)
        if form in _FIXED_SIZES:
            size = _FIXED_SIZES[form]
        elif form == _BYTES:
            size, at = _varint(message, at)
        elif form == _NUMBER:
            size = _varint(message, at)[1] - at
        else:
            raise ValueError("it is damaged")
        yield number, message[at : at + size] if form == _BYTES else None
        at += size


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for i, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * i
        if byte < 0x80:
            return value, at + i + 1
    raise ValueError("it is damaged")
