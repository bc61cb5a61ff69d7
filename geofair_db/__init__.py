"""Measure and repair geographic disparity in recommendations, inside a DuckDB file."""

from importlib import import_module
from typing import TYPE_CHECKING

from geofair_db.errors import GeofairError, InputError, OutOfReachError, StoreError
from geofair_db.version import VERSION as __version__

if TYPE_CHECKING:
    from geofair_db.database import Database, connect
    from geofair_db.pricing.serving import Prices
    from geofair_db.verbs.compare_tables import to_latex

# These are imported on first use, so that the command can provide for Ctrl-C before the slow imports.
_HOMES = {
    "Database": "database",
    "connect": "database",
    "Prices": "pricing.serving",
    "to_latex": "verbs.compare_tables",
}

__all__ = [
    "Database",
    "GeofairError",
    "InputError",
    "OutOfReachError",
    "Prices",
    "StoreError",
    "__version__",
    "connect",
    "to_latex",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
