"""Recognise countries, and the user's own labels, in the cells of a table."""
