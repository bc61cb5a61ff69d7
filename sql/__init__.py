"""The SQL files, with one statement each.

schema/           the tables
views/            the public views. The paper's metrics are representation, disparate_visibility and
                  disparate_exposure, and each opens with its formula
views/internal/   the steps behind those, which are views in the file too
labels/           selects that run when labels or traffic are loaded, and whose rows go into tables
loading/          checks on candidates
migrations/       each table's rows in the next format
warehouse/        templates of the SQL for other engines
"""
