"""Put off heavy imports until they are needed."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def is_tensor(value: Any) -> bool:
    """Whether it is a torch tensor, without importing torch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def lazy_names(package: str, homes: dict[str, list[str]]) -> Callable[[str], Any]:
    """A module `__getattr__` that finds each name in its submodule, or is that submodule."""

    def find(name: str) -> Any:
        if name in homes:
            return import_module(f"{package}.{name}")
        for home, names in homes.items():
            if name in names:
                return getattr(import_module(f"{package}.{home}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
