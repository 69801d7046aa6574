"""Apply the predictors as they are now. Only the user's own modules need torch."""

from collections.abc import Sequence

import numpy as np

from plancast.model.wiring import Unit

BLOCK = 4096  # rows at a time, which stay in the cache and bound the size of hidden layers


def forecasts_of(units: list[Unit], columns: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Return samples × `size` entries, before projection.

    The `columns`, each of samples × values, are the features when put side by side.
    """
    forecasts = np.empty((len(columns[0]), size))
    for start in range(0, len(forecasts), BLOCK):
        rows = slice(start, start + BLOCK)
        pieces = [column[rows].T for column in columns]
        features = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        for unit in units:
            forecasts[rows].T[unit.outputs] = _applied(unit, features)
    return forecasts


def _applied(unit: Unit, features: np.ndarray) -> np.ndarray:
    """From features × samples to uses × outputs × samples."""
    predictor = unit.predictor
    if predictor.is_dense:
        values = features[unit.input_index]
        for depth, (weight, bias) in enumerate(predictor.layers):
            values = weight @ (np.maximum(values, 0) if depth else values)
            if bias is not None:
                values += bias[:, None]
        return values
    if predictor.network == "boosting":
        by_sample = boosted(unit, features.T)
    else:
        from plancast.model.modules import OwnModule

        by_sample = OwnModule(unit).predict(features.T)
    return by_sample.T.reshape(*unit.outputs.shape, -1)


def boosted(unit: Unit, features: np.ndarray) -> np.ndarray:
    """From samples × features to the samples × outputs of boosted trees."""
    rows = unit.rows(features)
    total = np.zeros((len(rows), unit.outputs.shape[1]))
    for stage in unit.predictor.trees:
        total += stage.predict(rows)
    return total.reshape(len(features), -1)
