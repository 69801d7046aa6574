"""Trained predictors as constraints, so that an optimiser can choose their inputs.

`readers` turn a library's model into the neutral `forms`, `formulations` turn those into rows,
and `writers` put the rows in a PySCIPOpt or CVXPY model.
"""

from plancast.embed.solving import optimize
from plancast.embed.writers.cvxpy import CvxpyEmbedding, predictor_constraints
from plancast.embed.writers.scip import ScipEmbedding, add_predictor_constr

__all__ = [
    "CvxpyEmbedding",
    "ScipEmbedding",
    "add_predictor_constr",
    "optimize",
    "predictor_constraints",
]
