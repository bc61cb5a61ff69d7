"""Record what a study was started with, so that it is never resumed with something else."""

import json
from dataclasses import asdict

import polars as pl

from geofair_db.database import Database
from geofair_db.errors import InputError
from geofair_db.recommenders.models import MODELS
from geofair_db.study.datasets import Dataset
from geofair_db.study.design import Design
from geofair_db.study.downloads import digest
from geofair_db.text import printable, quoted
from geofair_db.version import VERSION

_VERSION = "the version of geofair_db"
_WAY_OUT = "Pass --restart to discard it, or choose another --out."


def describe(dataset: Dataset, design: Design) -> dict[str, str]:
    """Return all that the figures depend on. Files count by their contents, not their names."""
    inputs = {
        "the ratings file": digest(dataset.ratings),
        "the countries file": digest(dataset.countries),
        "the options for the ratings": dataset.ratings_options,
        "the options for the countries": dataset.countries_options,
        _VERSION: VERSION,
        **{f"--{name.replace('_', '-')}": value for name, value in asdict(design).items()},
        "the groups": dataset.groups and [digest(dataset.groups), dataset.groups_options],
    }
    return {name: json.dumps(value, sort_keys=True) for name, value in inputs.items()}


def record(db: Database, inputs: dict[str, str]) -> None:
    """Store the inputs and the state that they led to, in the transaction that loads the data."""
    inputs = inputs | _state(db)
    db._store.execute("create table study_inputs (name varchar not null, value varchar not null)")
    db._store.execute(
        "comment on table study_inputs is 'One row per input or option that the study began with.'"
    )
    db._store.insert("study_inputs", pl.DataFrame({"name": inputs.keys(), "value": inputs.values()}))


def recorded(db: Database) -> dict[str, str]:
    """Return the stored inputs. A database that the study did not make is refused."""
    if not db._store.value("select count(*) from duckdb_tables() where table_name = 'study_inputs'"):
        raise InputError(
            f"{quoted(db._store.path)} was not made by the study. Move it, or choose another --out."
        )
    return dict(db._store.rows("select name, value from study_inputs"))


def check(db: Database, inputs: dict[str, str], design: Design) -> None:
    """Refuse to resume if anything differs from what was recorded."""
    before = recorded(db)
    study = f"The study in {quoted(db._store.path)}"
    # Another version may record other inputs, or record them differently, so they cannot be compared.
    if before.get(_VERSION) != inputs[_VERSION]:
        raise InputError(
            f"{study} was begun by geofair_db {printable(before.get(_VERSION))}, and {inputs[_VERSION]} "
            f"could give other figures. The file still opens with `geofair`. {_WAY_OUT}"
        )
    changes = [
        f"{name} (was {printable(before.get(name))}, now {now})" if name.startswith("--") else name
        for name, now in (inputs | _state(db)).items()
        if before.get(name) != now
    ]
    changes = changes or _changed_model(db, design)
    if changes:
        raise InputError(f"{study} began with other inputs. Changed: {'; '.join(changes)}. {_WAY_OUT}")


def _changed_model(db: Database, design: Design) -> list[str]:
    """Name the first stored model that was not trained as the study would train it, if there is one."""
    trained = db._store.rows("select run, k, options from runs where list_contains(?, run)", [list(MODELS)])
    for run, k, options in trained:
        wanted = {
            "model": run,
            "parameters": MODELS[run].defaults,
            "seed": design.seed,
            "depth": design.depth,
        }
        if k != design.k or json.loads(options) != wanted:
            return [f"the parameters of {run}"]
    return []


def _state(db: Database) -> dict[str, str]:
    """Return fingerprints of the stored data, which the user's own commands on the file can change."""
    queries = {
        "the split in the database": "select split_id, min_relevant_rating from geofair_settings",
        "the labels in the database": """
            select (select labels_id from geofair_groups where scheme = 'country' limit 1),
                (select sum(md5_number_lower(cast(item_id as varchar))) from geofair_catalogue)
            """,
    }
    return {name: json.dumps(db._store.rows(query)) for name, query in queries.items()}
