import os
import uuid

import pytest
import sqlalchemy as sa

from plancast.sql import connect
from tests.sql.shop import load, sales


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param != "postgresql":
        yield f"{request.param}:///{tmp_path}/shop.db"
        return
    if not os.environ.get("PLANCAST_POSTGRESQL"):
        pytest.skip("no PostgreSQL server: set PLANCAST_POSTGRESQL, or use .ci/with-postgresql")
    server = sa.make_url(os.environ["PLANCAST_POSTGRESQL"]).set(drivername="postgresql+psycopg")
    engine = sa.create_engine(server, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    schema = f"test_{uuid.uuid4().hex}"
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
        own = server.update_query_dict({"options": f"-csearch_path={schema}"})
        yield own.render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def session(url):
    """A database with the table `sales`."""
    with connect(url) as session:
        load(session, "sales", sales())
        yield session


@pytest.fixture
def sqlite():
    """The same in SQLite alone, for what never reaches the database."""
    with connect("sqlite://") as session:
        load(session, "sales", sales())
        yield session
