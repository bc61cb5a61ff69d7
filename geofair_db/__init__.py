"""Measure and repair geographic disparity in recommendations, in one call or inside a DuckDB file."""

import lazy_loader

from geofair_db import forks
from geofair_db.version import VERSION as __version__  # noqa: F401

# __init__.pyi lists the public names. Each is imported on first use, so a command loads only its own verb.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

forks.watch()
