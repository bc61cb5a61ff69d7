"""The commands that load labels and policy."""

from geofair_db.cli.command import REPLACE, Argument, Command, flag
from geofair_db.cli.loading import ALLOW_MISMATCH, ITEM, SOURCE, USER, column

COUNTRY = column("--country", "countries")
GROUP = column("--group", "group names")
SEGMENT = column("--segment", "segments")
ALIASES = Argument("--aliases", metavar="FILE", help="more names of countries: a table of name and country")
DROP_TARGETS = flag("--drop-targets", "delete targets of your own that no longer fit the groups")
ALLOW_EMPTY_SEGMENTS = flag("--allow-empty-segments", "go on although a segment that is named has no user")

COMMANDS = [
    Command(
        "load-countries",
        [
            *SOURCE,
            ITEM,
            COUNTRY,
            Argument(
                "--coproductions",
                choices=["split", "first"],
                help="how an item with several countries counts (default: split)",
            ),
            ALIASES,
            flag("--allow-unrecognised", "go on although unknown names leave over 1%% of items unlabelled"),
            ALLOW_MISMATCH,
            DROP_TARGETS,
            REPLACE,
        ],
    ),
    Command(
        "load-groups",
        [
            *SOURCE,
            Argument("--scheme", required=True, metavar="NAME", help="the name of the new scheme"),
            GROUP,
            COUNTRY,
            ITEM,
            Argument(
                "--coproductions",
                choices=["split", "first", "whole"],
                help="how an item in several groups counts (default: as in load-countries)",
            ),
            Argument("--label-separator", metavar="MARK", help='what parts labels in a cell (default: "|")'),
            ALIASES,
            ALLOW_MISMATCH,
            DROP_TARGETS,
            REPLACE,
        ],
    ),
    Command(
        "load-targets",
        [
            *SOURCE,
            Argument(
                "--scheme", help="the scheme whose groups the targets name (default: the column scheme)"
            ),
            Argument("--basis", required=True, metavar="NAME", help="the name of these targets"),
            GROUP,
            column("--min-share", "floors"),
            column("--max-share", "caps"),
            column("--share", "exact shares"),
            SEGMENT,
            ALLOW_EMPTY_SEGMENTS,
            REPLACE,
        ],
    ),
    Command("load-segments", [*SOURCE, USER, SEGMENT, ALLOW_EMPTY_SEGMENTS, ALLOW_MISMATCH, REPLACE]),
    Command(
        "load-catalogue",
        [*SOURCE, ITEM, SEGMENT, ALLOW_EMPTY_SEGMENTS, ALLOW_MISMATCH, DROP_TARGETS, REPLACE],
    ),
]
