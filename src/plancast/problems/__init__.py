"""Ready-made decisions, and seeded generators of data for them."""

from plancast.problems.newsvendor import newsvendor
from plancast.problems.reserves import Grid, reserve_scheduling

__all__ = ["Grid", "newsvendor", "reserve_scheduling"]
