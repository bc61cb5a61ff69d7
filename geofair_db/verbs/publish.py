from geofair_db.store.store import Store


def publish(store: Store) -> None:
    raise NotImplementedError
