from geofair_db.store.store import Store


def prune(store: Store) -> None:
    raise NotImplementedError
