from geofair_db.store.store import Store


def export(store: Store) -> None:
    raise NotImplementedError
