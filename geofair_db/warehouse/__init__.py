"""Write the SQL that measures and re-ranks inside another engine."""
