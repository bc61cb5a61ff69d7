from geofair_db.store.store import Store


def rerank(store: Store) -> None:
    raise NotImplementedError
