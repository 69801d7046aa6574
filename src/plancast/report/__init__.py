"""A backtest in money as one self-contained HTML page."""

from plancast.report.page import render, write

__all__ = ["render", "write"]
