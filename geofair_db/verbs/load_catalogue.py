from geofair_db.store.store import Store


def load_catalogue(store: Store) -> None:
    raise NotImplementedError
