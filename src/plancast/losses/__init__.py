"""Torch losses that train forecasts of costs for the plans that they lead to."""

from plancast.losses.contrastive import ContrastiveMAP, NoiseContrastive
from plancast.losses.interpolation import BlackBox, NegativeIdentity, PerturbationGradient
from plancast.losses.loss import Loss, suits
from plancast.losses.perturbed import (
    ImplicitMLE,
    PerturbedFenchelYoung,
    PerturbedLoss,
    PerturbedOptimizer,
)
from plancast.losses.pool import PoolLoss
from plancast.losses.ranking import ListwiseRanking, PairwiseRanking, PointwiseRanking
from plancast.losses.scoring import regret_scorer
from plancast.losses.spo_plus import SPOPlus

# The names that `Model.fit` takes as its method.
BY_NAME: dict[str, type[Loss]] = {
    "spo+": SPOPlus,
    "fenchel-young": PerturbedFenchelYoung,
    "perturbed": PerturbedOptimizer,
    "i-mle": ImplicitMLE,
    "black-box": BlackBox,
    "negative-identity": NegativeIdentity,
    "perturbation-gradient": PerturbationGradient,
    "noise-contrastive": NoiseContrastive,
    "contrastive-map": ContrastiveMAP,
    "pointwise": PointwiseRanking,
    "pairwise": PairwiseRanking,
    "listwise": ListwiseRanking,
}

__all__ = [
    "BY_NAME",
    "BlackBox",
    "ContrastiveMAP",
    "ImplicitMLE",
    "ListwiseRanking",
    "Loss",
    "NegativeIdentity",
    "NoiseContrastive",
    "PairwiseRanking",
    "PerturbationGradient",
    "PerturbedFenchelYoung",
    "PerturbedLoss",
    "PerturbedOptimizer",
    "PointwiseRanking",
    "PoolLoss",
    "SPOPlus",
    "regret_scorer",
    "suits",
]
