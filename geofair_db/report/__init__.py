"""What people read: the HTML page of `report`, and the tables for terminals and LaTeX.

Start at page.py. It takes the shared figures from report_data.py, asks one module for each section's own
figures, and fills the files in templates/.
"""
