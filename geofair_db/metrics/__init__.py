"""Read the views: disparity, accuracy, paired tests and the verdict.

The formulas are in sql/views. views.py runs them on the `Selection` of selection.py, which says what to
measure. verdict.py judges a run against a policy, with scope.py, rules.py, coverage.py and obstacles.py.
"""
