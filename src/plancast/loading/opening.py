"""From a file's tree to a model, or to an error that says that the file is damaged."""

import os
from typing import Any

from plancast import storage
from plancast.errors import DataError, PlancastError
from plancast.loading import checks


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
    if kind not in ("model", "forecaster", "study"):
        raise DataError(
            f"{path} holds a {kind!r}, which this plancast cannot open. Upgrade plancast."
        )
    return restored(kind, tree, str(path), networks, decision)


def restored(
    kind: str, tree: storage.Tree, name: str, networks: Any = None, decision: Any = None
) -> Any:
    """Return the model of this `kind` that `tree` describes. Messages call its file `name`."""
    try:
        return _built(kind, tree, networks, decision)
    except (PlancastError, ImportError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic of polars is no Exception
        reason = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
        raise DataError(
            f"{name} is damaged: its parts do not make a {kind} ({reason}). "
            "Restore it or save it again."
        ) from error


def _built(kind: str, tree: storage.Tree, networks: Any, decision: Any) -> Any:
    if kind == "model":
        from plancast.model import Model

        checks.check_model(tree)
        return Model.from_tree(tree, networks=networks, decision=decision)
    if kind == "study":
        from plancast.forecast.study import Study

        for *_, forecaster in tree["models"]:
            checks.check_forecaster(forecaster)
        return Study.from_tree(tree)

    from plancast.forecast import Forecaster
    from plancast.forecast.fitted import Fitted
    from plancast.forecast.options import Options

    checks.check_forecaster(tree)
    if kind == "fitted":  # an earlier version in a database, which keeps no rows
        return Fitted.from_tree(tree["fitted"], Options.from_tree(tree["options"]))
    return Forecaster.from_tree(tree, decision)
