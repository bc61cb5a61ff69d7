"""Recognise countries, and the user's own labels and targets, in the cells of a table."""
