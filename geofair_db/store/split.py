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
            select hex(sum(md5_number_lower(concat_ws(chr(31), user_id, item_id, part))))
            from {store.ns}.ratings where is_latest
            """
        )
    store.execute(
        f"update {store.ns}.geofair_settings set split_id = ?, split_options = ?",
        [split_id, None if split_id is None else json.dumps(dict(options), default=str)],
    )
