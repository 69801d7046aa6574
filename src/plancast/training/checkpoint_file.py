"""The file of a checkpoint. Whatever else lies at its path is left alone."""

import dataclasses
import os
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from plancast import storage
from plancast.errors import DataError, ModelError
from plancast.training import packing
from plancast.training.parts import is_data

_KIND = "checkpoint"


class CheckpointFile:
    """The checkpoint of one fit.

    Parameters
    ----------
    identity
        All that decides the fit's result, under names that can follow "was made with".
    """

    def __init__(self, path: str | os.PathLike[str], identity: dict[str, Any]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ModelError(f"checkpoint is {path!r}. Give the path of a file.")
        self._name, self._path = os.fspath(path), Path(path).resolve()
        identity = identity | {"another version of plancast": version("plancast")}
        self._identity = {name: fingerprint(value) for name, value in identity.items()}

    def read(self) -> bytes | None:
        """Return what was last written, or None if the fit is new."""
        if not (self._path.parent.is_dir() and os.access(self._path.parent, os.W_OK)):
            raise DataError(
                f"Cannot write {self._name}. Give a checkpoint in a folder that you can write."
            )
        if not self._exists():
            return None
        try:
            tree = storage.load(self._path)[1]
        except DataError as error:
            if not self._path.exists():  # another rank has just finished the same fit
                return None
            raise DataError(
                f"The checkpoint {self._name} is damaged. Delete it to start afresh."
            ) from error
        for name, value in self._identity.items():
            if tree["identity"].get(name) != value:
                raise DataError(
                    f"The checkpoint {self._name} was made with {name}. Repeat that fit to resume "
                    "it; or, to start afresh, delete the file or give another path."
                )
        return tree["content"].tobytes()

    def write(self, content: bytes) -> None:
        """Replace the checkpoint, wholly or not at all."""
        self._exists()
        tree = {"identity": self._identity, "content": np.frombuffer(content, np.uint8)}
        storage.save(self._path, _KIND, tree)

    def remove(self) -> None:
        """Delete the checkpoint, if one was written."""
        if storage.kind_of(self._path) == _KIND:
            self._path.unlink(missing_ok=True)

    def remove_drafts(self) -> None:
        """Delete what a fit left that was killed as it wrote."""
        storage.remove_drafts(self._path)

    def _exists(self) -> bool:
        if storage.kind_of(self._path) == _KIND:
            return True
        if self._path.exists() and storage.kind_of(self._path) != _KIND:  # another rank's is fine
            raise DataError(
                f"{self._name} exists and is no checkpoint, so it is left as it is. "
                "Give the checkpoint a path of its own."
            )
        return False


def fingerprint(value: Any) -> str:
    """Return a checksum that is the same in every process for equal data, options and code."""
    return packing.digest(value, _described)


def _described(value: Any) -> Any:
    if isinstance(value, type):
        return value.__qualname__
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if code := getattr(value, "__code__", None):
        return [code.co_code, code.co_names, list(filter(is_data, code.co_consts))]
    if dataclasses.is_dataclass(value):
        return [type(value), {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}]
    if not hasattr(value, "__dict__"):
        return getattr(value, "__name__", None) or repr(value)
    public = {name: each for name, each in vars(value).items() if not name.startswith("_")}
    return [type(value), {name: each for name, each in public.items() if is_data(each)}]
