"""The command that hands the work to another SQL engine."""

from geofair_db.cli.command import BASIS, PER_SEGMENT, RUN, SCHEMES, Argument, Command, flag


def _table(option: str, help: str) -> Argument:
    return Argument(option, metavar="TABLE", help=help)


COMMANDS = [
    Command(
        "sql",
        [
            RUN,
            Argument("--dialect", choices=["duckdb", "postgres", "spark"], required=True, help="the engine"),
            _table("--candidates", "user_id, item_id and score"),
            _table("--countries", "item_id and country (alpha-2), one row per pair"),
            _table("--segments", "user_id and segment"),
            _table("--groups", "item_id and group_name, for a scheme that groups items"),
            _table("--prices", "read the prices from the rows of `export --prices`, and not from constants"),
            Argument(
                "--fallback",
                metavar="SEGMENT",
                help='for a segment without prices, use this one\'s, or "plain" for the unrepaired lists',
            ),
            flag("--disparity", "print the query that measures lists instead"),
            _table("--lists", "with --disparity: user_id, item_id and rank, in place of --candidates"),
            _table("--ratings", "with --disparity: user_id and item_id of the training ratings"),
            _table("--traffic", "with --disparity: user_id and weight"),
            _table("--catalogue", "with --disparity: item_id of the items on offer"),
            SCHEMES,
            BASIS,
            PER_SEGMENT,
        ],
    )
]
