"""Keep the fingerprint of the split in step with the ratings."""

import json
from collections.abc import Mapping
from typing import Any

from geofair_db.store.store import Store


def refresh(store: Store, options: Mapping[str, Any]) -> None:
    """Record which pairs are in training and which are in test, and how they came to be.

    The fingerprint depends on neither the order of the rows nor the type of the ids, and is null when there
    are no test rows. It uses MD5 because DuckDB's own `hash` may change between releases.
    """
    split_id = None
    if store.value(f"select 1 from {store.ns}.ratings where part = 'test' and is_latest limit 1"):
        split_id = store.value(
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
    store.execute(
        f"update {store.ns}.geofair_settings set split_id = ?, split_options = ?",
        [split_id, None if split_id is None else json.dumps(dict(options), default=str)],
    )


def _hashes(store: Store, column: str) -> str:
    """Hash each id once, to 32 bits. A product of two then stands for a pair, far faster than its own MD5."""
    return f"""
        select {column}, md5_number_lower('{column}' || {column}) >> 32 as hashed
        from (select distinct {column} from {store.ns}.ratings)
    """
