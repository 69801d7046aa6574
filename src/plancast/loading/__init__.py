"""Open a saved model of any kind."""

from plancast.loading.opening import load, restored

__all__ = ["load", "restored"]
