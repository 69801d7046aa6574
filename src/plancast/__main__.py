"""The `plancast` program, and `python -m plancast`."""

import atexit
import gc

from plancast.cli import main


def run() -> int:
    """Run a command, and spare the libraries' objects a last collection of almost half a second."""
    atexit.register(gc.freeze)
    return main()


if __name__ == "__main__":
    raise SystemExit(run())
