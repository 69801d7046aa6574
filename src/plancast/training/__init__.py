"""The one torch training loop. It needs only torch and NumPy."""

from typing import TYPE_CHECKING

from plancast.lazy import lazy_names

if TYPE_CHECKING:
    from plancast.training.best import BestWeights
    from plancast.training.devices import Precision, choose_devices, set_weights, weights_of
    from plancast.training.loop import Budget, History, seeded, shuffled_batches, train
    from plancast.training.progress import progress_bar
    from plancast.training.ranger import Ranger
    from plancast.training.steps import train_steps

__all__ = [
    "BestWeights",
    "Budget",
    "History",
    "Precision",
    "Ranger",
    "choose_devices",
    "progress_bar",
    "seeded",
    "set_weights",
    "shuffled_batches",
    "train",
    "train_steps",
    "weights_of",
]

# Names load on first use, so that a model without a network keeps checkpoints without torch.
__getattr__ = lazy_names(
    __name__,
    {
        "best": ["BestWeights"],
        "devices": ["Precision", "choose_devices", "set_weights", "weights_of"],
        "loop": ["Budget", "History", "seeded", "shuffled_batches", "train"],
        "progress": ["progress_bar"],
        "ranger": ["Ranger"],
        "steps": ["train_steps"],
    },
)
