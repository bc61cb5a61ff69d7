"""The DuckDB side: the connection, the tables, and the writes that several verbs share."""
