"""Set the prices of four products under a demand model learned from their sales.

    python examples/pricing.py

Each product's sales depend on all four prices and on the season. Boosted trees learn that from
three years of simulated days, and SCIP chooses next week's prices under the shop's rules.
"""

from itertools import pairwise

import numpy as np
from lightgbm import LGBMRegressor
from pyscipopt import Model, quicksum
from sklearn.multioutput import MultiOutputRegressor

from plancast import embed

PRODUCTS = ["own brand", "classic", "organic", "premium"]
COST = np.array([1.0, 1.5, 2.0, 2.4])
TODAY = np.array([1.8, 2.4, 3.2, 3.8])
STEPS = np.arange(-4, 5) / 10  # the changes of price that the shop has tried
SEASON, ORGANIC_STOCK = 0.5, 120


def true_demand(prices, season):
    """Unknown to the optimiser: buyers leave a dearer product, and some go to its rivals."""
    elasticity = 0.35 - np.diag([3.2, 2.2, 3.6, 2.0])
    level = np.array([300, 220, 110, 80]) * (1 + 0.2 * np.asarray(season)[..., None])
    return level * np.exp(np.log(prices / TODAY) @ elasticity)


def learn_demand(days=1100):
    random = np.random.default_rng(0)
    prices = (TODAY + random.choice(STEPS, (days, len(PRODUCTS)))).round(1)
    season = np.sin(2 * np.pi * np.arange(days) / 365)
    sales = random.poisson(true_demand(prices, season))
    trees = LGBMRegressor(n_estimators=30, learning_rate=0.2, num_leaves=6, verbose=-1)
    return MultiOutputRegressor(trees).fit(np.c_[prices, season], sales)


def choose_prices(demand_model):
    scip = Model()
    scip.hideOutput()
    prices = [scip.addVar(product) for product in PRODUCTS]
    sales = embed.add_predictor_constr(scip, demand_model, [*prices, SEASON]).output[0]

    # Each price comes from a menu. Splitting the sales over it keeps price × sales linear.
    profit, unchanged = 0, 0
    for price, sold, today, cost in zip(prices, sales, TODAY, COST, strict=True):
        menu = (today + STEPS).round(1)
        chosen = scip.addMatrixVar(len(menu), vtype="B")
        sold_at = scip.addMatrixVar(len(menu))
        scip.addCons(quicksum(chosen) == 1)
        scip.addCons(quicksum(menu * chosen) == price)
        scip.addCons(quicksum(sold_at) == sold)
        scip.addMatrixCons(sold_at <= 1000 * chosen)
        profit += quicksum((menu - cost) * sold_at)
        unchanged += quicksum(chosen[STEPS == 0])

    for cheaper, dearer in pairwise(prices):
        scip.addCons(dearer >= cheaper + 0.3)  # the range keeps its order
    scip.addCons(quicksum(prices) <= 1.05 * TODAY.sum())  # the basket rises by 5% at most
    scip.addCons(unchanged >= 1)
    scip.addCons(sales[PRODUCTS.index("organic")] <= ORGANIC_STOCK)
    scip.setObjective(profit, "maximize")
    embed.optimize(scip)
    return np.array([scip.getVal(price) for price in prices]), scip.getObjVal()


def main():
    prices, predicted = choose_prices(learn_demand())
    for product, today, price in zip(PRODUCTS, TODAY, prices, strict=True):
        print(f"{product:10} {today:.2f} -> {price:.2f}")
    before, after = ((each - COST) @ true_demand(each, SEASON) for each in (TODAY, prices))
    print(f"Daily profit: {before:.0f} today, {predicted:.0f} predicted, {after:.0f} in truth")


if __name__ == "__main__":
    main()
