"""Ready-made decisions, and seeded generators of data for them."""

from plancast.problems.knapsack import knapsack, knapsack_data
from plancast.problems.newsvendor import newsvendor
from plancast.problems.reserves import Grid, reserve_scheduling
from plancast.problems.shortest_path import grid_arcs, shortest_path, shortest_path_data

__all__ = [
    "Grid",
    "grid_arcs",
    "knapsack",
    "knapsack_data",
    "newsvendor",
    "reserve_scheduling",
    "shortest_path",
    "shortest_path_data",
]
