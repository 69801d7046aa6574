"""The fast, checked solve of a SCIP model with predictors in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from pyscipopt import SCIP_PARAMSETTING, SCIP_STAGE, Model

from plancast.embed.embedding import Embedding
from plancast.embed.formulations.activations import RectifierBlock, SmoothBlock
from plancast.embed.writers.scip_model import Guests
from plancast.errors import ModelError, SolveError

# Relative. XGBoost sums in float32, and SCIP meets each nonlinear equation only to 1e-6.
TOLERANCE = 1e-4


def optimize(scip: Any) -> None:
    """Solve a SCIP model that holds predictors, and check the result against them.

    Searches for a start, uses its cost to tighten the bounds, and solves with settings that suit
    predictors. Parameters that you have changed are kept, and the others are restored afterwards.
    Read the status and the solution from `scip` as usual.

    Parameters
    ----------
    scip : pyscipopt.Model

    Raises
    ------
    SolveError
        If an output in the solution differs from the predictor's own prediction.

    Examples
    --------
    >>> optimize(scip)
    >>> scip.getStatus()
    'optimal'
    """
    if not isinstance(scip, Model):
        raise ModelError("scip is not a pyscipopt.Model. Solve a CVXPY problem with its solve.")
    guests = Guests.by_model.get(id(scip))
    if guests is None:
        scip.optimize()
        return
    with _parameters(scip, _prepare(scip, guests) if scip.getStage() == SCIP_STAGE.PROBLEM else {}):
        scip.optimize()
    if scip.getNSols() and scip.getStatus() not in ("unbounded", "inforunbd"):
        for embedding in guests.embeddings:
            _check(embedding)


def _prepare(scip: Any, guests: Guests) -> dict[str, Any]:
    """Give SCIP a start, if one is found, and return the parameters that suit the model."""
    blocks = guests.program.blocks
    host, variables = guests.read_host()
    started = guests.offer_start(host, variables) < np.inf
    # SCIP's own cuts and heuristics pay where the hard part is not the predictors' binaries.
    nonlinear = not host.linear or any(isinstance(block, SmoothBlock) for block in blocks)
    if nonlinear or host.integer.sum() > 2 * sum(guests.program.integer):
        return {}
    return _settings(any(isinstance(block, RectifierBlock) for block in blocks), started)


@cache
def _defaults() -> dict[str, Any]:
    return Model().getParams()


@cache
def _settings(networks: bool, started: bool) -> dict[str, Any]:
    scratch = Model()
    scratch.setSeparating(SCIP_PARAMSETTING.OFF)
    scratch.setHeuristics(SCIP_PARAMSETTING.OFF if started else SCIP_PARAMSETTING.FAST)
    scratch.setPresolve(SCIP_PARAMSETTING.FAST)
    scratch.setParams({"conflict/enable": False, "presolving/maxrestarts": 0})
    if not networks:  # strong branching costs too much on the trees' degenerate LPs
        scratch.setParam("branching/pscost/priority", 100_000)
    return dict(scratch.getParams().items() - _defaults().items())


@contextmanager
def _parameters(scip: Any, settings: dict[str, Any]) -> Iterator[None]:
    untouched = [name for name in settings if scip.getParam(name) == _defaults()[name]]
    scip.setParams({name: settings[name] for name in untouched})
    try:
        yield
    finally:
        scip.setParams({name: _defaults()[name] for name in untouched})


def _check(embedding: Embedding) -> None:
    errors, outputs = embedding.get_error(), embedding.output_values
    for sample, output in np.argwhere(~(errors <= TOLERANCE * np.maximum(1, np.abs(outputs))))[:1]:
        raise SolveError(
            f"Output {output} of sample {sample} is {outputs[sample, output]:g} in the solution, "
            f"{errors[sample, output]:g} away from the predictor's own prediction at "
            f"{embedding.input_values[sample].tolist()}. If the predictor has changed since it "
            "was embedded, embed it again; otherwise narrow the inputs' bounds, or lower SCIP's "
            '"numerics/feastol".'
        )
