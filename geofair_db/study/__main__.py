import sys

from geofair_db.study.command import main

if __name__ == "__main__":
    sys.exit(main())
