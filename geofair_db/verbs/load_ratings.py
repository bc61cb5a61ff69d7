from geofair_db.store.store import Store


def load_ratings(store: Store) -> None:
    raise NotImplementedError
