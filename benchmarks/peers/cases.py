"""Find the data sets in a folder, and turn each model's candidates into the same jobs for all methods."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from benchmarks.peers import ours
from benchmarks.peers.problem import Problem
from geofair_db.errors import InputError
from geofair_db.study import sample
from geofair_db.study.steps import DATABASE

MODELS = ("bpr", "mostpop")
# Its lists are twice the work of the films', and a second model would double the wait for the slowest peer.
LEFT_OUT = {"book-crossing mostpop"}
SCHEMES = ("majority", "continent")


@dataclass(frozen=True)
class Data:
    """A model's scored candidates, the held-out ratings, and each item's first country and its groups."""

    candidates: pl.DataFrame
    held_out: pl.DataFrame
    labels: pl.DataFrame


def find(folder: Path | None) -> dict[str, Callable[[], Data]]:
    """Return a reader for each data set and model in the folder or directly below it."""
    if folder is None:
        return {"generated": _generated}
    found: dict[str, Callable[[], Data]] = {}
    for place in [folder, *sorted(folder.glob("*/"))]:
        for model in MODELS:
            name = f"{place.resolve().name} {model}"
            if name in LEFT_OUT:
                continue
            if (place / f"{model}.parquet").exists():
                found[name] = partial(_from_files, place, model)
            elif (place / DATABASE).exists():
                with geofair_db.connect(place / DATABASE) as db:
                    if model in db.runs()["run"]:
                        found[name] = partial(_from_study, place / DATABASE, model)
    if not found:
        raise InputError(
            f"No candidates are in {folder} or directly below it. Give the folder that `make paper` wrote, "
            "or one with bpr.parquet or mostpop.parquet, test.parquet and countries.csv."
        )
    return found


def _generated() -> Data:
    tables = sample.generate(users=1500, items=2000, per_user=60, depth=400)
    return _data(tables["candidates"], tables["ratings"].filter(part="test"), tables["countries"])


def _from_files(folder: Path, model: str) -> Data:
    candidates, held_out = (pl.read_parquet(folder / f"{name}.parquet") for name in (model, "test"))
    return _data(candidates, held_out, folder / "countries.csv")


def _from_study(path: Path, model: str) -> Data:
    with geofair_db.connect(path) as db, db._store.reading():
        return _data(
            db.frame(
                "select user_id, item_id, model_score as score from recommendations where run = ?", [model]
            ),
            db.frame("select user_id, item_id from ratings where part = 'test'"),
            db.frame("select item_id, country from geofair_item_countries where position = 1"),
        )


def _data(candidates: pl.DataFrame, held_out: pl.DataFrame, countries: pl.DataFrame | Path) -> Data:
    """Keep the items that have a country, since no peer can leave a group without a target."""
    with geofair_db.connect(":memory:") as db:
        db.load_countries(countries, coproductions="first")
        groups = db.frame("select scheme, item_id, group_name from item_groups where group_name != 'unknown'")
    labels = groups.pivot("scheme", index="item_id").sort("item_id").with_row_index("item")
    labelled = pl.col("item_id").is_in(labels["item_id"].implode())
    return Data(
        candidates.select("user_id", pl.col("item_id").cast(labels["item_id"].dtype), "score")
        .filter(labelled)
        .filter(pl.len().over("user_id") >= ours.K)
        .sort("user_id", "score", "item_id", descending=[False, True, False]),
        held_out.select("user_id", pl.col("item_id").cast(labels["item_id"].dtype)).filter(labelled).unique(),
        labels,
    )


def problems(data: Data) -> Iterator[tuple[str, Problem]]:
    """Yield each scheme with its job. Users and items are numbered in the order of their ids."""
    users = data.candidates.group_by("user_id", maintain_order=True).len().with_row_index("user")
    items = data.labels.select("item_id", "item")
    item = data.candidates.join(items, on="item_id", maintain_order="left")["item"].cast(pl.Int32).to_numpy()
    relevant = data.held_out.join(users, on="user_id").join(items, on="item_id").select("user", "item")
    for scheme in SCHEMES:
        yield (
            scheme,
            Problem(
                starts=np.r_[0, users["len"].to_numpy().cumsum(dtype=np.int64)],
                item=item,
                score=data.candidates["score"].cast(pl.Float64).to_numpy(),
                group=np.unique(data.labels[scheme].to_numpy(), return_inverse=True)[1],
                relevant=relevant.to_numpy().astype(np.int64),
                k=ours.K,
            ),
        )
