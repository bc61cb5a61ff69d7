"""Which DuckDB is installed. Search for the flag to find all that can go when we require DuckDB 2."""

import duckdb

IS_DUCKDB_1 = duckdb.__version__.startswith("1.")
