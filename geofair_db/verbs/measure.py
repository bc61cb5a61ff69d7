from geofair_db.store.store import Store


def measure(store: Store) -> None:
    raise NotImplementedError
