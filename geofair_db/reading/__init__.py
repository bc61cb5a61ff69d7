"""The one way in for every loader: a file, a table or a frame becomes checked columns named for their roles.

roles = [item_role(item), Role("country", ("country", "origin"), given=country, complete=False)]
with open_source(store, source, roles, **reading) as table:
    store.execute(f"insert into ... select item_id, country from {table.sql()}")
"""

from geofair_db.reading.options import Column, ReadOptions, Source
from geofair_db.reading.roles import Layout, Role, item_role, user_role
from geofair_db.reading.table import Table, open_source

__all__ = [
    "Column",
    "Layout",
    "ReadOptions",
    "Role",
    "Source",
    "Table",
    "item_role",
    "open_source",
    "user_role",
]
