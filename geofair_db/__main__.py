"""`python -m geofair_db` is the `geofair` command."""

from geofair_db.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
