"""Bring other tools into the study: hand them its split, and load their lists."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geofair_db.database import Database
from geofair_db.errors import InputError
from geofair_db.recommenders.models import MODELS
from geofair_db.store.sqltext import literal
from geofair_db.study import load_options
from geofair_db.study.downloads import digest
from geofair_db.text import quoted

SPLIT_FILES = ("train.csv", "test.csv")


@dataclass(frozen=True)
class ListsFile:
    """A file of another tool's candidates, and how to read it."""

    name: str
    path: Path
    options: Mapping[str, Any]

    def load(self, db: Database, k: int) -> str | None:
        """Load the file unless it is there as it is now, and return what the load said."""
        key = f"the lists {self.name}"
        fingerprint = json.dumps([digest(self.path), self.options], sort_keys=True)
        with db._store.writing():
            known = "from study_inputs where name = ? and value = ? and ? in (select run from geofair_runs)"
            if db._store.rows(known, [key, fingerprint, self.name]):
                return None
            with load_options.hints("lists"):
                said = db.load_candidates(
                    self.path, run=self.name, k=k, one_run=True, replace=True, **self.options
                )
            db._store.execute("delete from study_inputs where name = ?", [key])
            db._store.execute("insert into study_inputs values (?, ?)", [key, fingerprint])
        return load_options.with_study_flags(said, "lists")


def patterns(given: Sequence[str], *, seeds: int, datasets: int) -> dict[str, str]:
    """Return each NAME=FILE of --lists by its name. A file can serve only one split."""
    found: dict[str, str] = {}
    for text in given:
        name, _, pattern = text.partition("=")
        if not name or not pattern:
            raise InputError(f"--lists takes NAME=FILE, not {quoted(text)}.")
        # The study names a re-rank after its model, as in bpr_items_both.
        if name in (*MODELS, *found) or "_items_" in name or "_ratings_" in name:
            raise InputError(
                f"The study needs the name {quoted(name)} for another run. Rename it in --lists."
            )
        for mark, count, what in (("{seed}", seeds, "seed"), ("{data}", datasets, "data set")):
            if count > 1 and mark not in pattern:
                raise InputError(
                    f"Each {what} has its own split, and needs lists made on it. Put {mark} into the name of "
                    f"the file in --lists {quoted(text)}. --split-only writes the splits."
                )
        found[name] = pattern
    return found


def located(patterns: Mapping[str, str], options: Mapping[str, Any], data: str, seed: int) -> list[ListsFile]:
    """Return the files for one data set and seed."""
    found = []
    for name, pattern in patterns.items():
        path = Path(pattern.replace("{seed}", str(seed)).replace("{data}", data)).expanduser()
        if not path.is_file():
            raise InputError(f"There is no file at {quoted(path)}.")
        found.append(ListsFile(name, path, options))
    return found


def write_split(db: Database, folder: Path) -> None:
    """Write both sides of the split, with each user's latest rating of an item."""
    for name in SPLIT_FILES:
        with db._store.reading(), db._store.output(folder / name, replace=True) as scratch:
            db._store.execute(
                f"""
                copy (
                    select user_id, item_id, rating from ratings
                    where is_latest and part = '{name.removesuffix(".csv")}' order by user_id, item_id
                ) to {literal(str(scratch))} (format csv, header true)
                """
            )
