"""Spread a budget over assets, within a limit on risk."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from plancast.decision import Decision, Forecast, Policy
from plancast.errors import ModelError
from plancast.problems.checks import amounts, require_count, shaped
from plancast.problems.synthetic import polynomial_costs

FACTORS = 4


def portfolio(covariance: ArrayLike, risk: float | None = None, **options: Any) -> Decision:
    """Choose the policy `holding`, shares that sum to 1, with the greatest forecast `returns`.

    Parameters
    ----------
    covariance
        Of the returns, as assets × assets.
    risk
        The limit on the portfolio's variance. By default it is 2.25 times that of equal shares.
    **options
        As for `Decision`.
    """
    covariance = shaped("covariance", covariance)
    root = _root(covariance)
    variance = amounts("risk", 2.25 * covariance.mean() if risk is None else risk, ())
    holding, returns = (
        Policy(root.shape[1], "holding", nonneg=True),
        Forecast(root.shape[1], "returns"),
    )
    unit = np.sqrt(covariance.diagonal().max()) or 1.0  # keeps the cone's rows near the budget's
    within_risk = cp.SOC(cp.Constant(np.sqrt(variance) / unit), root / unit @ holding)
    within_risk.label = "variance <= risk"
    constraints = [cp.sum(holding) == 1, within_risk]
    return Decision(cp.Problem(cp.Maximize(returns @ holding), constraints), **options)


def portfolio_data(
    samples: int,
    assets: int = 50,
    features: int = 5,
    degree: int = 4,
    noise: float = 0.01,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw a covariance, features, and returns of about 10%.

    Around a polynomial in the features, the returns scatter with that covariance: each asset's
    own standard deviation `noise`, and four common factors.
    """
    require_count(1, assets=assets)
    X, level = polynomial_costs(samples, assets, features, degree, 0, seed)
    noise, rng = float(amounts("noise", noise, ())), np.random.default_rng(seed)
    root = noise * np.vstack([rng.uniform(-0.25, 0.25, (FACTORS, assets)), np.eye(assets)])
    scatter = rng.standard_normal((samples, len(root))) @ root
    return root.T @ root, X, 0.1 * level / (3**degree + 1) + scatter


def _root(covariance: np.ndarray) -> np.ndarray:
    """A triangular R with RᵀR equal to the covariance, which may be singular."""
    if covariance.ndim != 2 or not 0 < len(covariance) == covariance.shape[1]:
        raise ModelError(f"covariance has shape {covariance.shape}. Give (assets, assets).")
    spectrum, vectors = np.linalg.eigh(covariance)
    round_off = 1e-7 * np.abs(covariance).max()
    if np.abs(covariance - covariance.T).max() > round_off or spectrum[0] < -round_off:
        raise ModelError(
            "covariance is not symmetric and positive semidefinite. Estimate it from complete "
            "rows, with np.cov(returns, rowvar=False)."
        )
    # The root of an eigenvalue's round-off is large enough to bar a perfect hedge.
    rank = int((spectrum > 1e-14 * spectrum[-1]).sum()) or 1
    return np.linalg.qr((np.sqrt(np.maximum(spectrum, 0)) * vectors).T[-rank:]).R
