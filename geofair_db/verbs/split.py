from geofair_db.store.store import Store


def split(store: Store) -> None:
    raise NotImplementedError
