"""The one way in for every loader: a file, a table or a frame becomes checked columns named for their roles.

`sources` hands each file or frame to its parser, and gets back a `Part`. `stream` has `picking` find the
part's columns, and checks their cells block by block. `table` keeps the blocks for the loader.
"""

from geofair_db.reading.options import Column, ReadOptions, Source
from geofair_db.reading.roles import Role, item_role, user_role
from geofair_db.reading.table import Table, open_source

__all__ = ["Column", "ReadOptions", "Role", "Source", "Table", "item_role", "open_source", "user_role"]
