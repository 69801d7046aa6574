"""The model file: a safetensors file whose header holds a JSON tree. Reading it runs no code.

A tree is made of dicts with text keys, lists, JSON scalars and numeric NumPy arrays. In the
header, each array is replaced by `{"$array": name}`, and dicts are wrapped as `{"$dict": ...}`,
so that no key of the user's can be mistaken for a marker.
"""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from plancast.errors import DataError

FORMAT_VERSION = 1

Tree = dict[str, Any]

_MALFORMED = (
    safetensors.SafetensorError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def save(path: str | os.PathLike[str], kind: str, tree: Tree) -> None:
    """Write `tree` as a model of the given `kind`. A failure leaves any earlier file whole."""
    write_atomically(path, to_bytes(kind, tree))


def load(path: str | os.PathLike[str]) -> tuple[str, Tree]:
    """Return the kind and the tree of the model saved at `path`."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return from_bytes(content, str(path))


def kind_of(path: Path) -> str | None:
    """Return the kind of the file at `path` from its header alone, or None if it is not ours."""
    try:
        if path.is_file():
            with safetensors.safe_open(path, "numpy") as file:
                return json.loads(file.metadata()["model"])["kind"]
    except (OSError, *_MALFORMED):
        pass
    return None


def from_bytes(content: bytes, name: str) -> tuple[str, Tree]:
    """Take back the result of `to_bytes`. Messages call the content `name`."""
    try:
        arrays = safetensors.numpy.load(content)
        # safetensors gives the metadata of files only. The header follows its own 8-byte length.
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
        version = int(header["plancast"])
    except _MALFORMED as error:
        raise DataError(
            f"{name} is not a plancast model, or it was cut short. Give a file written by save()."
        ) from error
    if version > FORMAT_VERSION:
        raise DataError(
            f"{name} has format {version}, and this plancast reads up to {FORMAT_VERSION}. "
            "Upgrade plancast."
        )
    if header.get("sha256") != _checksum(header.get("model", ""), arrays):
        raise DataError(f"{name} is damaged: its checksum is wrong. Restore it or save it again.")
    try:
        model = json.loads(header["model"])
        return str(model["kind"]), _join(model["tree"], arrays)
    except _MALFORMED as error:
        raise DataError(
            f"{name} is damaged: it holds no tree. Restore it or save it again."
        ) from error


def to_bytes(kind: str, tree: Tree) -> bytes:
    """Return the content of the model file for `tree`."""
    arrays: dict[str, np.ndarray] = {}
    model = json.dumps({"kind": kind, "tree": _split(tree, arrays)})
    header = {"plancast": str(FORMAT_VERSION), "model": model, "sha256": _checksum(model, arrays)}
    return safetensors.numpy.save(arrays, metadata=header)


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file at `path` with `content`, wholly or not at all."""
    target = Path(path).resolve()
    draft = target.with_name(f"{_draft_prefix(target)}{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror}. Choose a file in a folder that you can write."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def remove_drafts(target: Path) -> None:
    """Delete what writers of `target` left behind when they were killed."""
    for draft in target.parent.glob(f"{_draft_prefix(target)}*.tmp"):
        draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}-"


def _checksum(model: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(model.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _split(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(node, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.array(node, order="C")  # safetensors scrambles any other order
        return {"$array": name}
    if isinstance(node, dict):
        return {"$dict": {key: _split(value, arrays) for key, value in node.items()}}
    if isinstance(node, list | tuple):
        return [_split(item, arrays) for item in node]
    return node.item() if isinstance(node, np.generic) else node


def _join(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(node, list):
        return [_join(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "$array" in node:
        return arrays[node["$array"]]
    return {key: _join(value, arrays) for key, value in node["$dict"].items()}
