"""The things whose state a checkpoint holds. Torch's modules and optimisers are such already."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from plancast.lazy import is_tensor


class Stateful(Protocol):
    """Gives its state as data that `packing.pack` takes, and takes it back."""

    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


class Accessors(NamedTuple):
    """A state that two functions get and set."""

    state_dict: Callable[[], Any]
    load_state_dict: Callable[[Any], Any]


Part = Stateful | Accessors


class Attributes:
    """Those attributes of an object that are data or NumPy's random generators."""

    def __init__(self, owner: object, *names: str) -> None:
        self._values, self._names = vars(owner), names

    def state_dict(self) -> dict[str, Any]:
        """See `Stateful`."""
        values = {name: self._values[name] for name in self._names or self._values}
        return {
            name: value.bit_generator.state if isinstance(value, np.random.Generator) else value
            for name, value in values.items()
            if isinstance(value, np.random.Generator) or is_data(value)
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """See `Stateful`."""
        for name, value in state.items():
            self._values[name] = _like(self._values.get(name), value)


def generator_state(generator: np.random.Generator) -> Accessors:
    """Return the state of one of NumPy's random generators, as a part."""
    return Accessors(lambda: generator.bit_generator.state, lambda state: _like(generator, state))


def states_of(parts: Sequence[Part]) -> list[Any]:
    """Return the state of each part."""
    return [part.state_dict() for part in parts]


def restore(parts: Sequence[Part], states: list[Any]) -> None:
    """Take back the result of `states_of`."""
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)


def is_data(value: Any) -> bool:
    """Whether `value` is only scalars, bytes, arrays and tensors, in plain containers."""
    if isinstance(value, dict):
        return all(map(is_data, value)) and all(map(is_data, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_data, value))
    is_plain = isinstance(value, str | int | float | bytes | np.ndarray | np.number)
    return is_plain or value is None or is_tensor(value)


def _like(old: Any, new: Any) -> Any:
    """Give `new` the class or device of the value that it replaces."""
    if isinstance(old, np.random.Generator):
        old.bit_generator.state = new
        return old
    if is_tensor(old) and is_tensor(new):
        return new.to(old.device)
    if isinstance(old, tuple) and hasattr(old, "_make"):
        return old._make(map(_like, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        old.clear()
        old.update(new)
        return old
    return new
