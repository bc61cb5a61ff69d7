"""python -m geofair_db.engines.dbt dbt/geofair/macros/measured.sql"""

import sys
from pathlib import Path

from geofair_db.engines.dbt.macros import macros

if __name__ == "__main__":
    Path(sys.argv[1]).write_text(macros(), encoding="utf-8")
