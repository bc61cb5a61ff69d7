"""Recognise countries in the cells of a table.

`gazetteer` holds the codes and names of countries, and `regions` those of their parts. `names` looks up one
name, and `cells` finds the names in one cell. `column` and `places` settle what only a whole column can tell.
"""
