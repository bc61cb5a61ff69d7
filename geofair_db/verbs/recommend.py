"""Train a model on the training ratings, and store its lists as a run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.progress import Advance, shown, task
from geofair_db.rank_weights import LOG, RankWeights, checked, weights
from geofair_db.recommenders import selection, shared_order
from geofair_db.recommenders.models import DEPTH, MODELS, OPTIONS, SEED, parameters_of
from geofair_db.recommenders.stopwatch import Stopwatch
from geofair_db.recommenders.stored_ratings import TrainingSet, read_training
from geofair_db.recommenders.training import Scorer, SharedScorer
from geofair_db.results import Result
from geofair_db.store import lists, memory, runs
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


@dataclass(frozen=True)
class Recommended(Result):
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
            lines.append(
                "Parameters: "
                + ", ".join(f"{name} {value:g}" for name, value in self.parameters.items())
                + "."
            )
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
    rank_weights: RankWeights = LOG,
    seed: int = 0,
    replace: bool = False,
    progress: bool = False,
    **parameters: Annotated[float, OPTIONS],
) -> Recommended:
    """Train a model on the training ratings and store each user's best unseen items.

    `model` is mostpop, random, userknn, itemknn, bpr, biasedmf or svdpp, and names the run unless `run`
    does. A list holds the best `depth` items, then the best `k` of every country that it lacks, so that a
    re-rank can reach its targets. docs/recommenders.md lists each model's `parameters`.
    """
    parameters = parameters_of(model, parameters)
    seed = int(SEED.checked("seed", seed))
    depth = check_lengths(k, depth)
    rank_weights = checked(rank_weights)
    weights(rank_weights, k)  # Too few of them are refused before any training.
    MODELS[model].load()
    run = model if run is None else run
    watch = Stopwatch()
    with shown("recommend", wanted=progress), memory.bounded_write(store):
        run_id = runs.claim(store, run, replace=replace)
        data = read_training(store)
        counter = _ListCounter(data, k)
        try:
            scorer = MODELS[model].fit(data.training, seed, watch, **parameters)
            blocks = _ranked_blocks(scorer, data, depth, k)
            with task("ranking", len(data.user_ids)) as advance:
                lists.append_all(store, run_id, k, counter.with_ids(blocks, advance))
        except FloatingPointError as error:
            raise InputError(
                f"Training {model} diverged: its scores are not finite. Lower --learning-rate."
            ) from error
        if not counter.users:
            raise InputError(
                "There is nothing to recommend: no user has an unseen item that is in the catalogue and has "
                "a training rating. Check that the ratings and the catalogue share ids."
            )
        made = runs.Run(
            run_id=run_id,
            run=run,
            k=k,
            kind="recommended",
            users=counter.users,
            rows=counter.rows,
            ranked_by="score",
            score_order="falling" if counter.scores_vary else "flat",
            split_id=store.value(f"select coalesce(split_id, '') from {store.ns}.geofair_settings"),
            rank_weights=rank_weights,
        )
        runs.register(store, made, {"model": model, "parameters": parameters, "seed": seed, "depth": depth})
    return Recommended(
        run=run,
        model=model,
        parameters=parameters,
        k=k,
        ratings=len(data.training.user),
        users=counter.users,
        rows=counter.rows,
        short_lists=counter.users - counter.full_lists,
        users_without_list=data.all_users - counter.users,
        untrained_items=data.untrained_items,
        fit_seconds=watch.seconds,
    )


def check_lengths(k: int, depth: int) -> int:
    """Refuse a list length or a depth that is out of range, and return the depth."""
    runs.check_k(k)
    if DEPTH.checked("depth", depth) < k:
        raise InputError(f"--depth {depth} cannot fill lists of {k}. Raise it, or lower --k.")
    return int(depth)


def _ranked_blocks(scorer: Scorer, data: TrainingSet, depth: int, k: int) -> Iterator[pl.DataFrame]:
    """Rank each user's items, by the short way if all users have the same scores."""
    if isinstance(scorer, SharedScorer):
        return shared_order.ranked_blocks(
            scorer, data.training, depth=depth, k=k, pools=data.pools, availability=data.availability
        )
    return selection.ranked_blocks(
        scorer, data.training, depth=depth, k=k, pools=data.pools, availability=data.availability
    )


@dataclass
class _ListCounter:
    """Gives blocks of lists their ids, and counts what passes."""

    data: TrainingSet
    k: int
    users: int = 0
    rows: int = 0
    full_lists: int = 0
    scores_vary: bool = False

    def with_ids(self, blocks: Iterable[pl.DataFrame], advance: Advance) -> Iterator[pl.DataFrame]:
        """Yield each block in the columns in which lists are stored."""
        for block in blocks:
            score = block["model_score"].to_numpy()
            firsts = np.flatnonzero(block["rank"].to_numpy() == 1)
            lengths = np.diff(firsts, append=len(block))
            # A user who has seen everything has no list, and must leave no gap in the numbering.
            user_no = np.repeat(np.arange(self.users, self.users + len(firsts), dtype=np.int32), lengths)
            self.users += len(firsts)
            self.rows += len(block)
            self.full_lists += int((lengths >= self.k).sum())
            self.scores_vary |= bool((score[firsts] != score[firsts + lengths - 1]).any())
            yield block.drop("user", "item").hstack(
                [
                    pl.Series("user_no", user_no),
                    self.data.user_ids.gather(block["user"]),
                    self.data.item_ids.gather(block["item"]),
                ]
            )
            advance(len(firsts))
