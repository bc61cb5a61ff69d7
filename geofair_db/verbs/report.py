from geofair_db.store.store import Store


def report(store: Store) -> None:
    raise NotImplementedError
