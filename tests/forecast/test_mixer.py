import subprocess
import sys

import numpy as np
import pytest
import torch

from plancast.forecast.blocks import Mixture, make_block
from plancast.forecast.network import WindowAutoencoder
from plancast.forecast.scaling import Scaler
from plancast.training import seeded
from tests.forecast.series import forecaster, truth, weekly


def test_scaler_spans_one_and_inverts_new_levels():
    windows = np.array([[0, 0, 90, np.nan], [-3, 1, 2, 5], [1e9, 1e9 + 1, 1e9 + 2, 1e9]])
    scaler, scaled = Scaler.fit_transform(windows)
    np.testing.assert_allclose(np.nanmax(scaled, axis=1) - np.nanmin(scaled, axis=1), 1)
    later = 7 * windows - 20
    np.testing.assert_allclose(scaler.inverse(scaler.transform(later)), later, rtol=1e-12)


def test_autoencoder_learns_to_redraw_windows():
    with seeded(0):
        windows = torch.sin(torch.arange(14.0) + 6 * torch.rand(64, 1))
        autoencoder, observed = WindowAutoencoder(14), torch.ones_like(windows)
        optimizer = torch.optim.Adam(autoencoder.parameters(), 0.02)
        for _ in range(80):
            optimizer.zero_grad()
            error = autoencoder.error(autoencoder(windows, observed), windows, observed).mean()
            error.backward()
            optimizer.step()
    assert error < 0.1 * windows.var()


def test_training_rows_have_no_say_in_the_search():
    mixture, state = make_block("search", 4, 0.0), torch.ones(2, 4)
    mixture.train()(state).sum().backward()
    assert mixture.preferences.grad is None
    mixture.eval()(state).sum().backward()
    assert mixture.preferences.grad.abs().min() > 0


@pytest.mark.parametrize(
    "options", [{"search": True}, {"precision": "bfloat16"}, {"precision": "float16"}]
)
def test_search_and_half_precision_give_a_good_network(options):
    fitted = forecaster(model="mixer", **options).fit(weekly())
    result = fitted.predict()
    np.testing.assert_allclose(result["y"], truth(result), rtol=0.04)


def test_search_keeps_the_blocks_that_it_came_to_prefer(monkeypatch):
    searched, favourite = [], Mixture.favourite
    monkeypatch.setattr(Mixture, "favourite", lambda self: searched.append(self) or favourite(self))
    fitted = forecaster(model="mixer", search=True).fit(weekly())
    assert searched and all(mixture.preferences.std() > 0 for mixture in searched)
    assert fitted.fitted.method.shape.blocks == [favourite(mixture) for mixture in searched]


def test_seed_fixes_the_result():
    first, again, other = (
        forecaster(model="mixer", seed=seed).fit(weekly()).predict() for seed in (1, 1, 2)
    )
    assert first.equals(again) and not first.equals(other)


def test_model_from_another_device_loads_here():
    fitted = forecaster(model="mixer").fit(weekly())
    tree = fitted.to_tree()
    tree["fitted"]["task"]["device"] = "cuda:3"
    assert type(fitted).from_tree(tree).predict().equals(fitted.predict())


def test_network_and_training_need_only_torch_and_numpy():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['polars', 'scipy', 'numba', 'rich']));"
        "import plancast.training, plancast.forecast.network"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
