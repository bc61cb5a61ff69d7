from geofair_db.store.store import Store


def drop(store: Store) -> None:
    raise NotImplementedError
