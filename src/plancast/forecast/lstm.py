"""The stacked LSTM as a forecasting model. It reads each target's own past and nothing else."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from plancast import training
from plancast.forecast.dataset import Dataset, by_target
from plancast.forecast.imputation import Imputer
from plancast.forecast.imputation.capacity import check_capacity
from plancast.forecast.lstm_network import LAYERS, UNITS, LSTMNetwork
from plancast.forecast.lstm_windows import Examples, Windows
from plancast.forecast.method import Task
from plancast.forecast.neural import Neural, Score
from plancast.forecast.validation import Validation
from plancast.training import launch
from plancast.training.parts import generator_state
from plancast.training.ranks import Ranks

_BATCH_SIZE, _LEARNING_RATE, _WARM_UP_STEPS = 16, 7e-3, 10
_EPOCHS, _PATIENCE = 5, 3
_WINDOWS_A_STEP, _FEWEST_STEPS, _MOST_STEPS = 12, 200, 2_000
_REFIT_SHARE = 0.25


class StackedLSTM(Neural):
    """See `LSTMNetwork`."""

    default_window = 50
    network: LSTMNetwork
    imputers: list[Imputer]  # one a target

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        # Its products are too small to gain from threads, unless the caller asks for them.
        self.threads = task.threads or 1
        with training.seeded(task.seed, self.threads):
            self.network = LSTMNetwork(task.lead).to(self.device).eval()

    def fit(self, data: Dataset, validation: Validation) -> None:
        """Fit the imputers, then train, keeping the weights that validate best."""
        task, panel, method = self.task, data.panel, self.task.impute or "kalman"
        check_capacity(task.capacity, method, panel)
        self.imputers = [
            Imputer.fit(method, task.seasons[0], np.split(values, panel.bounds[1:-1]))
            for values in panel.values.T
        ]
        held_out = [
            Windows.at(validation.data, validation.origins[part], self.imputers, task)
            for part in self.parts(data, validation.origins)
        ]

        def score() -> float:
            forecasts = torch.cat([self._run(windows) for windows in held_out]).cpu().numpy()
            return validation.error(by_target(forecasts, len(validation.origins)))

        self._train(score if held_out else None, data, 1)

    def refit(self, data: Dataset) -> None:
        """Go on briefly, with the validation period too."""
        self._train(None, data, _REFIT_SHARE)

    def predict(self, data: Dataset, origins: np.ndarray) -> np.ndarray:
        """See `Method.predict`."""
        windows = Windows.at(data, origins, self.imputers, self.task)
        with training.seeded(self.task.seed, self.threads), torch.no_grad():
            return by_target(self._run(windows).cpu().numpy(), len(origins))

    def describe(self) -> str:
        """See `Method.describe`."""
        return f"{LAYERS} layers of {UNITS} units, gaps filled by {self.imputers[0].method}"

    def to_tree(self) -> dict[str, Any]:
        """See `Method.to_tree`."""
        imputers = [asdict(imputer) for imputer in self.imputers]
        return {"imputers": imputers, "weights": training.weights_of(self.network)}

    def restore(self, tree: dict[str, Any]) -> None:
        """See `Method.restore`."""
        self.imputers = [Imputer(**imputer) for imputer in tree["imputers"]]
        training.set_weights(self.network, tree["weights"])

    def _run(self, windows: Windows) -> torch.Tensor:
        values, lengths, offsets, spans = map(self._tensor, vars(windows).values())
        return offsets + spans * self.network(values, lengths)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _descend(self, ranks: Ranks, score: Score, data: Dataset, share: float) -> training.History:
        """Train for a `share` of the budget, at that share of the rate."""
        examples = Examples(data, self.imputers, self.task)
        usual = np.clip(examples.count // _WINDOWS_A_STEP, _FEWEST_STEPS, _MOST_STEPS)
        steps = int(share * (self.task.steps or usual)) if examples.count else 0
        random = np.random.default_rng([self.task.seed, steps])

        def rate(taken: int) -> float:
            pace = min((taken + 1) / _WARM_UP_STEPS, 1, 2 * (1 - taken / steps))
            return _LEARNING_RATE * share * pace

        def draw() -> list[torch.Tensor]:
            rows, _, own = ranks.share(_BATCH_SIZE)
            windows, actuals = (each[rows] for each in examples.draw(_BATCH_SIZE, random))
            actuals[own:] = np.nan
            return [self._tensor(windows), self._tensor(actuals)]

        with training.seeded(self.task.seed, launch.threads_each(self.threads, ranks.local_size)):
            return training.train_steps(
                self.network,
                torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), fused=True),
                draw=draw,
                loss=lambda batch: self.network.loss(batch[0], batch[1], ranks),
                steps=steps,
                rate=rate,
                score=score,
                budget=training.Budget(_EPOCHS, _PATIENCE),
                label="lstm",
                precision=training.Precision(self.device, self.task.precision),
                max_gradient_norm=1.0,
                ranks=ranks,
                state=[generator_state(random)],
            )
