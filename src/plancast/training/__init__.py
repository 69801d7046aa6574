"""The one torch training loop. It needs only torch and NumPy."""

from plancast.training.best import BestWeights
from plancast.training.loop import Budget, History, seeded, shuffled_batches, train
from plancast.training.progress import progress_bar

__all__ = [
    "BestWeights",
    "Budget",
    "History",
    "progress_bar",
    "seeded",
    "shuffled_batches",
    "train",
]
