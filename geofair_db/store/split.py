"""Keep the fingerprint of the split in step with the ratings, and know which runs it has left behind."""

import json
from collections.abc import Mapping
from typing import Any

from geofair_db.store.store import Store

OUTDATED = "made under another split"


def refresh(store: Store, options: Mapping[str, Any], *, same_training: bool = False) -> None:
    """Record which pairs are in training and which are in test, and the options that made that split.

    Runs that were stored under the old split become outdated, unless its training ratings are the same.
    """
    split_id = _fingerprint(store)
    if not same_training:
        _mark_outdated(store)
    # A run is up to date again when the split that it was stored under comes back.
    store.execute(f"delete from {store.ns}.geofair_outdated where split_id = ?", [split_id or ""])
    split_options = None if split_id is None else json.dumps(dict(options), default=str)
    store.execute(
        f"update {store.ns}.geofair_settings set split_id = ?, split_options = ?", [split_id, split_options]
    )


def outdated(store: Store) -> list[str]:
    """Return the runs that have no gaps on the basis `ratings`, since their split has been replaced."""
    rows = store.rows(
        f"select run from {store.ns}.geofair_runs semi join {store.ns}.geofair_outdated using (run_id) "
        "order by run_id"
    )
    return [run for (run,) in rows]


def outdated_notes(count: int) -> tuple[str, ...]:
    """Return what a verb that changed the split says about this many outdated runs."""
    note = (
        f'Runs {OUTDATED}, whose gaps on the basis "ratings" are withheld: {count:,}. '
        "The view disparity_history keeps their figures."
    )
    return (note,) if count else ()


def _fingerprint(store: Store) -> str | None:
    """Return a text that stands for the split, or None if there are no test rows.

    It depends on neither the order of the rows nor the type of the ids. It uses MD5 because DuckDB's own
    `hash` may change between releases.
    """
    if not store.value(f"select 1 from {store.ns}.ratings where part = 'test' and is_latest limit 1"):
        return None
    return store.value(
        f"""
        with users as ({_hashes(store, "user_id")}), items as ({_hashes(store, "item_id")})
        select md5(string_agg(part || total, ' ' order by part))
        from (
            select part, sum(users.hashed * items.hashed) as total
            from {store.ns}.ratings join users using (user_id) join items using (item_id)
            where is_latest group by part
        )
        """
    )


def _mark_outdated(store: Store) -> None:
    store.execute(
        f"""
        insert into {store.ns}.geofair_outdated
        select runs.run_id, coalesce(settings.split_id, runs.split_id) as stored_under
        from {store.ns}.geofair_runs as runs cross join {store.ns}.geofair_settings as settings
        where runs.kind <> 'served' and stored_under is not null
            and runs.run_id not in (select run_id from {store.ns}.geofair_outdated)
        """
    )


def _hashes(store: Store, column: str) -> str:
    """Hash each id once, to 32 bits. A product of two then stands for a pair, far faster than its own MD5."""
    return f"""
        select {column}, md5_number_lower('{column}' || {column}) >> 32 as hashed
        from (select distinct {column} from {store.ns}.ratings)
    """
