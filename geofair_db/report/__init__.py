"""One HTML page with a verdict on a run. The modules read its figures, and `templates` holds its words."""
