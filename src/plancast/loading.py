"""Open a saved model of any kind."""

import os
from typing import Any

from plancast import storage
from plancast.errors import DataError


def load(path: str | os.PathLike[str], *, networks: Any = None, decision: Any = None) -> Any:
    """Open a `Model`, `Forecaster` or `Study` written by its `save`. No code in the file is run.

    Parameters
    ----------
    path
        The saved file.
    networks
        The user's own torch modules, in the order of the predictors that use them. The file
        holds their weights but not their code.
    decision
        The decision, where it calls the user's own function.
    """
    kind, tree = storage.load(path)
    if kind == "model":
        from plancast.model import Model

        return Model.from_tree(tree, networks=networks, decision=decision)
    if kind == "forecaster":
        from plancast.forecast import Forecaster

        return Forecaster.from_tree(tree, decision)
    if kind == "study":
        from plancast.forecast.study import Study

        return Study.from_tree(tree)
    raise DataError(f"{path} holds a {kind!r}, which this plancast cannot open. Upgrade plancast.")
