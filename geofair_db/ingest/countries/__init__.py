"""Recognise countries in the cells of a table.

`gazetteer` holds the codes and names. `names` looks up one name, `cells` finds the names in one cell, and
`column` settles what only the whole column can tell, with the help of `places`.
"""
