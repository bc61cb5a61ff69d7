"""The group of the items that have no label. It is here so that the store need not import the solver."""

UNKNOWN = "unknown"
