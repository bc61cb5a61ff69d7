"""Recognise countries in the cells of a table. Nothing here sees a connection."""
