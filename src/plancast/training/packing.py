"""Python data as bytes and back, with nothing pickled: JSON, then the arrays that it describes."""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plancast.errors import ModelError
from plancast.lazy import is_tensor


def pack(value: Any) -> bytes:
    """Write scalars, bytes, arrays, tensors, and lists, tuples and dicts of them."""
    return b"".join(_pieces(value, _refuse))


def unpack(content: bytes) -> Any:
    """Take back the result of `pack`. Tensors come back on the CPU, and named tuples unnamed."""
    view = memoryview(content)
    position = 8 + int.from_bytes(view[:8], "little")

    def rebuilt(node: Any) -> Any:
        nonlocal position
        if not isinstance(node, list):
            return node
        kind, *parts = node
        if kind == "bytes":
            position += parts[0]
            return bytes(view[position - parts[0] : position])
        return _BUILDERS[kind](*map(rebuilt, parts))

    return rebuilt(json.loads(bytes(view[8:position])))


def digest(value: Any, describe: Callable[[Any], Any]) -> str:
    """Return a checksum of `value`. `describe` gives data for what `pack` would not take."""
    checksum = hashlib.sha256()
    for piece in _pieces(value, describe):
        checksum.update(piece)
    return checksum.hexdigest()


def _pieces(value: Any, describe: Callable[[Any], Any]) -> Iterator[bytes | memoryview]:
    buffers: list[bytes | memoryview] = []

    def outline(node: Any) -> Any:
        if node is None or isinstance(node, str | int | float):
            return node
        if isinstance(node, bytes | memoryview):
            buffers.append(node)
            return ["bytes", len(node)]
        if isinstance(node, np.generic):
            return outline(node.item())
        kind, *parts = _taken_apart(node) or ["list", describe(node)]
        return [kind, *map(outline, parts)]

    header = json.dumps(outline(value)).encode()
    yield from (len(header).to_bytes(8, "little"), header, *buffers)


def _taken_apart(node: Any) -> list[Any] | None:
    if isinstance(node, list | tuple):
        return ["list" if isinstance(node, list) else "tuple", *node]
    if isinstance(node, dict):
        return ["dict", list(node), list(node.values())]
    if isinstance(node, np.ndarray) and not node.dtype.hasobject:
        return ["array", node.dtype.str, node.shape, node.ravel().view(np.uint8).data]
    if is_tensor(node):
        kind = str(node.dtype).removeprefix("torch.")
        # NumPy has no bfloat16, and float32 holds it exactly.
        return ["tensor", kind, (node.float() if kind == "bfloat16" else node).numpy(force=True)]
    return None


def _tensor(kind: str, array: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(array).to(vars(torch)[kind])


def _refuse(node: Any) -> None:
    raise ModelError(
        f"A checkpoint cannot hold a {type(node).__name__}, which is in the state of your network "
        "or optimizer. Keep only tensors and numbers there, or leave out checkpoint=."
    )


_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "array": lambda kind, shape, content: np.frombuffer(content, kind).reshape(shape).copy(),
    "tensor": _tensor,
}
