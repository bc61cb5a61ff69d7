"""Measure and repair candidates that are in memory, without storing them.

repairing.py, measuring.py and stepping.py hold the public functions. Each begins with `inputs.opened`, which
gives every table its options (tables.py), puts the labels in a store (labels.py), and reads the candidates
and the test ratings (held_out.py).
"""
