"""Torch losses that train forecasts of costs for the plans that they lead to."""

from plancast.losses.loss import Loss, suits
from plancast.losses.spo_plus import SPOPlus

BY_NAME: dict[str, type[Loss]] = {"spo+": SPOPlus}

__all__ = ["BY_NAME", "Loss", "SPOPlus", "suits"]
