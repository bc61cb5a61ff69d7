from geofair_db.store.store import Store


def load_countries(store: Store) -> None:
    raise NotImplementedError
