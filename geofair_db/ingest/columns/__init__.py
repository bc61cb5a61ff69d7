"""From frames to roles: which column holds what, and how its cells are read."""
