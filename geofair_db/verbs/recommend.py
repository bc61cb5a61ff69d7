"""Train a model on the training ratings, and store its lists as a run."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.recommenders.models import DEPTH, MODELS, SEED, parameters_of
from geofair_db.recommenders.progress import Progress
from geofair_db.recommenders.selection import ranked_blocks
from geofair_db.store import lists, memory, runs
from geofair_db.store.store import Store
from geofair_db.store.training import TrainingSet, read_training
from geofair_db.text import counted, quoted

ROWS_PER_WRITE = 2**21


@dataclass(frozen=True)
class Recommended:
    """What `recommend` stored. `fit_seconds` is the time inside implicit's or Surprise's `fit`."""

    run: str
    model: str
    parameters: dict[str, float]
    k: int
    ratings: int
    users: int
    rows: int
    short_lists: int
    users_without_list: int
    untrained_items: int
    fit_seconds: float

    def __str__(self) -> str:
        lines = [
            f"Trained {self.model} on {counted(self.ratings, 'rating')}. Run {quoted(self.run)} holds "
            f"{counted(self.rows, 'candidate')} for {counted(self.users, 'user')}."
        ]
        if self.parameters:
            lines.append("Parameters: " + ", ".join(f"{n} {v:g}" for n, v in self.parameters.items()) + ".")
        notes = {
            f"Users with fewer than {self.k} unseen items, and so a short list": self.short_lists,
            "Users without a list, having no training rating or no unseen item": self.users_without_list,
            "Catalogue items in no list, having no training rating": self.untrained_items,
        }
        return "\n".join(lines + [f"{note}: {count:,}." for note, count in notes.items() if count])


def recommend(
    store: Store,
    model: str,
    *,
    run: str | None = None,
    depth: int = 1000,
    k: int = 10,
    seed: int = 0,
    replace: bool = False,
    progress: bool = False,
    **parameters: float,
) -> Recommended:
    """Train a model on the training ratings and store each user's best unseen items.

    `model` is mostpop, random, userknn, itemknn, bpr, biasedmf or svdpp, and names the run unless `run`
    does. A list holds the best `depth` items, then the best `k` of every country that it lacks, so that a
    re-rank can reach its targets. docs/recommenders.md lists each model's `parameters`.
    """
    parameters = parameters_of(model, parameters)
    seed, depth = int(SEED.checked("seed", seed)), check_lengths(k, depth)
    run = model if run is None else run
    watch = Progress(model, shown=progress)
    with store.writing(), memory.bounded(store):
        run_id = runs.claim(store, run, replace=replace)
        data = read_training(store)
        writer = _Writer(store, data, run_id, k)
        try:
            scorer = MODELS[model].fit(data.training, seed, watch, **parameters)
            with watch.bar("ranking", len(data.user_ids)) as advance:
                for block in ranked_blocks(
                    scorer, data.training, depth=depth, k=k, pools=data.pools, offer=data.offer
                ):
                    advance(writer.add(block))
        except FloatingPointError as error:
            raise InputError(
                f"Training {model} diverged: its scores are not finite. Lower --learning-rate. "
                "Nothing was written."
            ) from error
        writer.flush()
        if not writer.users:
            raise InputError(
                "There is nothing to recommend: no user has an unseen item that is in the catalogue and has "
                "a training rating. Check that the ratings and the catalogue share ids. Nothing was written."
            )
        made = runs.Run(
            run_id=run_id,
            run=run,
            k=k,
            kind="recommended",
            users=writer.users,
            rows=writer.rows,
            ranked_by="score",
            score_order="falling" if writer.scores_vary else "flat",
            split_id=store.value(f"select coalesce(split_id, '') from {store.ns}.geofair_settings"),
        )
        runs.register(store, made, {"model": model, "parameters": parameters, "seed": seed, "depth": depth})
    return Recommended(
        run=run,
        model=model,
        parameters=parameters,
        k=k,
        ratings=len(data.training.user),
        users=writer.users,
        rows=writer.rows,
        short_lists=writer.users - writer.full_lists,
        users_without_list=data.all_users - writer.users,
        untrained_items=data.untrained_items,
        fit_seconds=watch.fit_seconds,
    )


def check_lengths(k: int, depth: int) -> int:
    """Refuse a list length or a depth that is out of range, and return the depth."""
    runs.check_k(k)
    if DEPTH.checked("depth", depth) < k:
        raise InputError(f"--depth {depth} cannot fill lists of {k}. Raise it, or lower --k.")
    return int(depth)


class _Writer:
    """Gathers blocks of lists, gives them their ids, and counts what it stores."""

    def __init__(self, store: Store, data: TrainingSet, run_id: int, k: int) -> None:
        self.store, self.data, self.run_id, self.k = store, data, run_id, k
        self.users = self.rows = self.full_lists = 0
        self.scores_vary = False
        self._waiting: list[pl.DataFrame] = []

    def add(self, block: pl.DataFrame) -> int:
        """Take the whole lists of some users, and return their number."""
        rank, score = block["rank"].to_numpy(), block["model_score"].to_numpy()
        firsts = np.flatnonzero(rank == 1)
        lengths = np.diff(firsts, append=len(block))
        # A user who has seen everything has no list, and must leave no gap in the numbering.
        user_no = np.repeat(np.arange(self.users, self.users + len(firsts), dtype=np.int32), lengths)
        self.scores_vary |= bool((score[firsts] != score[firsts + lengths - 1]).any())
        self.users += len(firsts)
        self.rows += len(block)
        self.full_lists += int((lengths >= self.k).sum())
        self._waiting.append(
            block.select(
                "rank",
                "model_score",
                user_no=pl.Series(user_no),
                user_id=self.data.user_ids.gather(block["user"]),
                item_id=self.data.item_ids.gather(block["item"]),
            )
        )
        if sum(map(len, self._waiting)) >= ROWS_PER_WRITE:
            self.flush()
        return len(firsts)

    def flush(self) -> None:
        """Store what is waiting."""
        if self._waiting:
            lists.append(self.store, self.run_id, self.k, pl.concat(self._waiting))
            self._waiting = []
