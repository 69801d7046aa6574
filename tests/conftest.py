import os
import signal
from pathlib import Path

import pytest

# Small problems run fastest on one thread, and tests of threads ask for them by name.
os.environ.setdefault("PLANCAST_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which the repository does not hold."""
    folder = Path(os.environ.get("PLANCAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set PLANCAST_DATA")
    return folder
