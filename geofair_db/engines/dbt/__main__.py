"""Run `python -m geofair_db.engines.dbt` at the root of a checkout."""

from geofair_db.engines.dbt.macros import GENERATED_FILE, macros

if __name__ == "__main__":
    GENERATED_FILE.write_text(macros(), encoding="utf-8")
