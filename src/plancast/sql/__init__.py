"""Models in a database: SQL statements as calls, and streams that are followed into tables."""

from typing import TYPE_CHECKING

from plancast.lazy import lazy_names

if TYPE_CHECKING:
    from plancast.sql.database import read_query
    from plancast.sql.session import Session, connect
    from plancast.sql.watching import Watch

__all__ = ["Session", "Watch", "connect", "read_query"]

__getattr__ = lazy_names(
    __name__, {"database": ["read_query"], "session": ["Session", "connect"], "watching": ["Watch"]}
)
