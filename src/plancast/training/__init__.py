"""The one torch training loop. It needs only torch and NumPy."""

from plancast.training.best import BestWeights
from plancast.training.devices import Precision, choose_device, set_weights, weights_of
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
    "choose_device",
    "progress_bar",
    "seeded",
    "set_weights",
    "shuffled_batches",
    "train",
    "train_steps",
    "weights_of",
]
