"""The `plancast` command: arguments in, calls out.

Each command has a module, and imports what it runs only when it runs, so that help is quick.
"""

from plancast.cli.app import main

__all__ = ["main"]
