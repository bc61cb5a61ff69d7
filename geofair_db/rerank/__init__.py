"""The re-ranker. It works on arrays, and never sees a connection."""
