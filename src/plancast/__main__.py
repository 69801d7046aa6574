"""`python -m plancast`."""

from plancast.cli import main

raise SystemExit(main())
