from geofair_db.store.store import Store


def gate(store: Store) -> None:
    raise NotImplementedError
