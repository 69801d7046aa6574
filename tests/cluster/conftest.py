import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def _client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(_client):
    """A client of two worker processes. One that a test kills is replaced."""
    _client.wait_for_workers(2, timeout=60)
    return _client
