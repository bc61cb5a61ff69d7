from geofair_db.store.store import Store


def runs(store: Store) -> None:
    raise NotImplementedError
