"""Re-rank a run so that each group gets its share."""

import dataclasses
from datetime import date
from typing import Unpack

from geofair_db.errors import InputError
from geofair_db.options import with_unpacked_options
from geofair_db.policies import policy_options
from geofair_db.policies.policy_options import RankOrScore, RepairOptions
from geofair_db.reranking import saving
from geofair_db.reranking.making_up import MakeUp
from geofair_db.reranking.repairing import repair_run
from geofair_db.reranking.reuse import SavedPrices
from geofair_db.reranking.stored_source import StoredSource
from geofair_db.reranking.summary import Reranked
from geofair_db.store import runs
from geofair_db.store.store import Store
from geofair_db.text import quoted


@with_unpacked_options
def rerank(
    store: Store,
    run: str,
    *,
    into: str | None = None,
    order: RankOrScore | None = None,
    prices_from: str | None = None,
    make_up: str | None = None,
    remaining: float | None = None,
    since: date | str | None = None,
    surface: str | None = None,
    max_shift: float | None = None,
    dry_run: bool = False,
    certify: bool = False,
    strict: bool = False,
    allow_unlabelled: bool = False,
    replace: bool = False,
    **policy: Unpack[RepairOptions],
) -> Reranked:
    """Re-rank a run so that each group meets its target, at a small loss of score.

    The defaults are scheme `majority`, basis `items`, the run's k and both passes. With `prices_from`, they
    are the options of that run. With `make_up`, the limits shift by up to `max_shift`, so that this log,
    `since` a date and on one `surface` or all, would meet them together with the `remaining` impressions.
    """
    options = policy_options.asked_among({**policy, "order": order})
    if make_up is not None and prices_from is not None:
        raise InputError("--make-up fits new prices, and --prices-from does not. Leave one out.")
    making_up = MakeUp.of(make_up, remaining=remaining, since=since, surface=surface, max_shift=max_shift)
    if into is None and not dry_run:
        raise InputError("Name the new run with --into, or pass --dry-run to see the outcome only.")
    if into is not None and into in (run, make_up):
        raise InputError(f"--into must differ from {quoted(into)}, whose rows would be lost.")
    new_run = None if dry_run else into

    with store.reading() if dry_run else store.writing():
        if new_run is not None:
            runs.check_free(store, new_run, replace=replace)
        saved_prices = None if prices_from is None else SavedPrices.of(store, prices_from)
        if saved_prices:
            options = saved_prices.options(options)
        repaired = repair_run(
            StoredSource.named(store, run),
            options,
            make_up=making_up,
            saved_prices=saved_prices,
            certify=certify,
            strict=strict,
            allow_unlabelled=allow_unlabelled,
        )
        if new_run is not None:
            if saved_prices:
                options["prices_from"] = prices_from
            if making_up:
                options |= making_up.options
            min_score = saved_prices.run.min_score if saved_prices else None
            saving.save(store, repaired, new_run, options, default_min_score=min_score, overwrite=replace)
    return dataclasses.replace(repaired.summary, run=new_run)
