"""Measure and repair candidates that are in memory, without storing them."""
