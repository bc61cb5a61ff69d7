"""The one way in for every loader: a file, a table or a frame becomes checked columns named for their roles.

A *role* is a column that a loader wants, such as the user id. A loader lists its roles and calls
`open_source`. This is what then happens to `ratings.csv.gz`:

1. `sources` sees that the source is a path, and `folders` finds the files at it.
2. `formats.unpacking` unpacks each file, and `formats.files` chooses a parser by its first bytes.
3. For text, `formats.decoding` makes UTF-8, `formats.separators` and `formats.quoting` find how the cells are
   written, and `formats.heading` finds the header.
4. `columns.locating` says which column holds each role. Only those columns are parsed, here by
   `formats.delimited`. The result is a `SourcePart`, which yields raw blocks of about a million rows.
5. `stream` checks each block. `columns.extracting` takes out each role's cells, `columns.lists` gives each
   entry of a list a row, and `columns.cells`, `numbers` and `times` turn the cells into values.
6. `table` keeps the checked rows as a `SourceTable`, which the loader gets. A log is not kept: its loader
   reads the stream itself.

With --query, steps 1 to 4 read every column, and `querying` hands the query's result to step 5 as one part.

What follows depends on the loader. `ordering` sorts rows by user for `ratings` and `candidates`.
`countries`, `labels` and `logs` serve the other loaders, and `ids` compares the ids of two tables.
"""

from geofair_db.ingest.columns.roles import Column, Role, item_role, user_role
from geofair_db.ingest.request import ReadOptions, Source
from geofair_db.ingest.table import SourceTable, open_source

__all__ = ["Column", "ReadOptions", "Role", "Source", "SourceTable", "item_role", "open_source", "user_role"]
