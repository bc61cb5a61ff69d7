"""The commands that split ratings and train models."""

from geofair_db.cli.command import RANK_WEIGHTS, REPLACE, Argument, Command
from geofair_db.recommenders.models import MODELS, PARAMETERS, option

SEED = Argument("--seed", type=int, metavar="N", help="the same seed gives the same result (default: 0)")
QUIET = Argument("--quiet", dest="progress", action="store_false", default=True, help="show no progress")


def _parameter(name: str) -> Argument:
    setting = PARAMETERS[name]
    defaults = [f"{key} {model.defaults[name]:g}" for key, model in MODELS.items() if name in model.defaults]
    return Argument(
        option(name), type=setting.kind, metavar="N", help=f"{setting.help} (default: {', '.join(defaults)})"
    )


COMMANDS = [
    Command(
        "split",
        [
            Argument(
                "--test-share", type=float, metavar="SHARE", help="the share to hold out (default: 0.2)"
            ),
            Argument("--by", choices=["random", "time"], help="which ratings to hold out (default: random)"),
            SEED,
            REPLACE,
        ],
    ),
    Command(
        "recommend",
        [
            Argument("model", metavar="MODEL", help=", ".join(MODELS)),
            Argument("--run", metavar="NAME", help="the name of the new run (default: the model's)"),
            Argument("--depth", type=int, metavar="N", help="candidates to keep per user (default: 1000)"),
            Argument("--k", type=int, help="the length of the lists that users see (default: 10)"),
            RANK_WEIGHTS,
            SEED,
            *map(_parameter, PARAMETERS),
            QUIET,
            REPLACE,
        ],
    ),
]
