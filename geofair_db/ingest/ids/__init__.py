"""Check that different tables use the same ids for the same users and items.

`id_counts` reads the ids of a table. `mismatches` has the patterns by which two sets of ids fail to match,
and `comparisons` says which patterns apply to which tables. `matching` runs those after each kind of load,
and adds the sentences of `notes`.
"""
