"""Ready-made decisions, and seeded generators of data for them."""

from plancast.problems.battery import battery, battery_data
from plancast.problems.catalogue import ready_made
from plancast.problems.knapsack import knapsack, knapsack_data
from plancast.problems.newsvendor import newsvendor
from plancast.problems.portfolio import portfolio, portfolio_data
from plancast.problems.reserves import Grid, reserve_scheduling
from plancast.problems.salesman import salesman_edges, travelling_salesman, travelling_salesman_data
from plancast.problems.scheduling import Jobs, job_scheduling, job_scheduling_data
from plancast.problems.shortest_path import grid_arcs, shortest_path, shortest_path_data

__all__ = [
    "Grid",
    "Jobs",
    "battery",
    "battery_data",
    "grid_arcs",
    "job_scheduling",
    "job_scheduling_data",
    "knapsack",
    "knapsack_data",
    "newsvendor",
    "portfolio",
    "portfolio_data",
    "ready_made",
    "reserve_scheduling",
    "salesman_edges",
    "shortest_path",
    "shortest_path_data",
    "travelling_salesman",
    "travelling_salesman_data",
]
