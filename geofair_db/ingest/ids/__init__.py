"""Check that different tables use the same ids for the same users and items."""
