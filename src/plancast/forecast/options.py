"""A forecaster's options, checked."""

from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from plancast.errors import ModelError
from plancast.forecast.catalogue import method_named
from plancast.forecast.layout import Layout
from plancast.forecast.limits import MAX_HORIZON, MAX_WINDOW, check_count
from plancast.forecast.method import Settings
from plancast.threads import MOST_THREADS

CUTOFF, STEPS_AHEAD = "cutoff", "steps_ahead"
MAX_DEVICES = 64


@dataclass(frozen=True)
class Options:
    """See `Forecaster`."""

    layout: Layout
    horizon: int
    window: int | None
    seasons: tuple[int, ...]
    known: tuple[str, ...]
    static: tuple[str, ...]
    model: str
    level: float
    gap: int
    every: int | None
    settings: Settings

    def __post_init__(self) -> None:
        check_count("horizon", self.horizon, 1, MAX_HORIZON)
        check_count("gap", self.gap, 0, MAX_HORIZON - self.horizon)
        check_count("seed", self.settings.seed, 0, 2**31 - 1)
        for season in self.seasons:
            check_count("season", season, 1, MAX_WINDOW // 2)
        for name, value, most in (
            ("window", self.window, MAX_WINDOW),
            ("every", self.every, None),
            ("steps", self.settings.steps, None),
            ("threads", self.settings.threads, MOST_THREADS),
        ):
            if value is not None:
                check_count(name, value, 1, most)
        if not isinstance(self.level, Real) or not 0 < self.level < 1:
            raise ModelError(f"level is {self.level!r}. Give a share between 0 and 1, such as 0.9.")
        self._check_model()
        self._check_devices()
        self._check_names()

    def _check_model(self) -> None:
        method_named(self.model)
        owners = {"search": ["mixer", "auto"], "devices": ["mixer", "lstm", "auto"]} | {
            n: ["lstm"] for n in ("impute", "max_gap", "capacity")
        }
        for name, models in owners.items():
            if getattr(self.settings, name) and self.model not in models:
                raise ModelError(
                    f"{name}= does not apply to model={self.model!r}. "
                    f"Leave it out, or choose model={models[0]!r}."
                )

    def _check_devices(self) -> None:
        device, devices = self.settings.device, self.settings.devices
        if isinstance(devices, tuple):
            if not 0 < len(devices) <= MAX_DEVICES or not all(isinstance(d, str) for d in devices):
                raise ModelError(
                    f"devices is {list(devices)}. Give a number, or 1 to {MAX_DEVICES} names such "
                    'as ["cuda:0", "cuda:1"].'
                )
            if device != "auto":
                raise ModelError("devices= names the devices already. Leave out device=.")
        elif devices is not None:
            check_count("devices", devices, 1, MAX_DEVICES)

    def _check_names(self) -> None:
        layout = self.layout
        inputs = [*layout.names, *self.known, *self.static]
        if twice := [name for name in inputs if inputs.count(name) > 1]:
            raise ModelError(
                f"{twice[0]!r} is named twice among by, time, target, known and static. "
                "Give each column one role."
            )
        suffixes = ("min", "max", "actual")
        added = [CUTOFF, STEPS_AHEAD, *(f"{t}_{each}" for t in layout.targets for each in suffixes)]
        if taken := [name for name in layout.names if name in added]:
            raise ModelError(f"Results have a column {taken[0]!r} of their own. Rename yours.")

    def to_tree(self) -> dict[str, Any]:
        """Return the options as a tree for `plancast.storage`."""
        return asdict(self)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "Options":
        """Take back the result of `to_tree`, for one device: this machine may have no more."""
        layout = Layout(**with_tuples(tree["layout"]))
        settings = Settings(**tree["settings"] | {"devices": None})
        return cls(**with_tuples(tree | {"layout": layout, "settings": settings}))


def as_devices(devices: Any) -> Any:
    """Read a number of devices or their names, from text such as "cuda:0,cuda:1" too."""
    if isinstance(devices, str):
        return int(devices) if devices.isdecimal() else tuple(map(str.strip, devices.split(",")))
    return tuple(devices) if isinstance(devices, list) else devices


def with_tuples(tree: dict[str, Any]) -> dict[str, Any]:
    """Turn back the tuples that storage made lists."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in tree.items()}
