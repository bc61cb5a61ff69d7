"""Write the SQL that measures and re-ranks inside another engine.

The SQL itself is in the templates of sql/warehouse. This package reads from the database what they need.
"""
