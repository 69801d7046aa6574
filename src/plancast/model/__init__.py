"""Predictors tied to a decision, and the ways to fit them."""

from plancast.model.model import Model
from plancast.model.options import (
    Bilevel,
    ExactSPOPlus,
    Gradient,
    LeastSquares,
    Perturbation,
    Search,
    Surrogate,
)
from plancast.model.predictor import Predictor
from plancast.model.summary import Summary

__all__ = [
    "Bilevel",
    "ExactSPOPlus",
    "Gradient",
    "LeastSquares",
    "Model",
    "Perturbation",
    "Predictor",
    "Search",
    "Summary",
    "Surrogate",
]
