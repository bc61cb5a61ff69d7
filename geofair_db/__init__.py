"""Measure and repair geographic disparity in recommendations, inside a DuckDB file."""

from geofair_db.database import Database, connect
from geofair_db.errors import GeofairError, InputError, OutOfReachError, StoreError
from geofair_db.rerank.serving import Prices
from geofair_db.version import VERSION as __version__

__all__ = [
    "Database",
    "GeofairError",
    "InputError",
    "OutOfReachError",
    "Prices",
    "StoreError",
    "__version__",
    "connect",
]
