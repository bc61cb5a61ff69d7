from geofair_db.store.store import Store


def prices(store: Store) -> None:
    raise NotImplementedError
