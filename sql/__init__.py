"""The SQL files: the tables, and the only copy of each formula."""
