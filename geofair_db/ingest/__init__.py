"""The one way in for every loader: a file, a table or a frame becomes checked columns named for their roles.

docs/contributing.md follows a file through the modules.
"""

from geofair_db.ingest.columns.roles import Column, Role, item_role, user_role
from geofair_db.ingest.request import ReadOptions, Source
from geofair_db.ingest.table import SourceTable, open_source

__all__ = ["Column", "ReadOptions", "Role", "Source", "SourceTable", "item_role", "open_source", "user_role"]
