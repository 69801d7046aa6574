"""What an embedded predictor offers in any host: matched inputs, values, and a check."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plancast.embed.forms import Reading
from plancast.errors import DataError


class Embedding:
    """A predictor inside an optimisation model.

    Attributes
    ----------
    input, output
        The host's variables, as samples × features and samples × outputs.
    """

    def __init__(self, reading: Reading, input: Any, output: Any) -> None:
        self._predict, self.input, self.output = reading.predict, input, output

    def _values(self, variables: Any) -> np.ndarray:
        raise NotImplementedError

    @property
    def input_values(self) -> np.ndarray:
        """The inputs in the solution, as samples × features."""
        return self._values(self.input)

    @property
    def output_values(self) -> np.ndarray:
        """The outputs in the solution, as samples × outputs."""
        return self._values(self.output)

    def get_error(self) -> np.ndarray:
        """Return how far each output in the solution is from the predictor's own prediction."""
        predicted = np.reshape(self._predict(self.input_values), self.output.shape)
        return np.abs(predicted - self.output_values)


def named_columns(inputs: Any, reading: Reading) -> list[Any] | None:
    """The columns of a mapping or data frame in the predictor's order; None for anything else."""
    if hasattr(inputs, "columns"):
        given = list(inputs.columns)
    elif isinstance(inputs, Mapping):
        given = list(inputs)
    elif hasattr(inputs, "keys") and all(isinstance(name, str) for name in inputs.index):
        given = list(inputs.index)  # one row of a pandas frame
    else:
        return None
    if not given:
        raise DataError("The inputs are empty. Give one column for each feature.")
    if not reading.names:
        return [inputs[name] for name in given]
    # LightGBM stores names as text, with underscores for spaces.
    keys = {str(name).replace(" ", "_"): name for name in given} | {name: name for name in given}
    keys |= dict(enumerate(given)) if all(isinstance(name, str) for name in given) else {}
    if missing := [name for name in reading.names if name not in keys]:
        raise DataError(f"The inputs lack the columns {missing}. Give each of {reading.names}.")
    return [inputs[keys[name]] for name in reading.names]


def as_samples(inputs: Any, reading: Reading, named: bool) -> Any:
    """Shape an array or a CVXPY expression as samples × features."""
    if not inputs.size:
        raise DataError("The inputs are empty. Give one row for each sample.")
    if inputs.ndim < 2:
        inputs = inputs.reshape((-1, 1) if reading.size == 1 else (1, -1), order="C")
    inputs = inputs.reshape((inputs.shape[0], -1), order="C")
    positions: Sequence[Any] = reading.names or []
    by_position = positions and not named and not isinstance(positions[0], str)
    if by_position and inputs.shape[1] > max(positions):
        inputs = inputs[:, list(positions)]
    if inputs.shape[1] != reading.size:
        raise DataError(
            f"The predictor takes {reading.size} features, but the inputs have {inputs.shape[1]}. "
            "Give one row for each sample and one column for each feature."
        )
    return inputs
