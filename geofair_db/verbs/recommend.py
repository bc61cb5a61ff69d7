from geofair_db.store.store import Store


def recommend(store: Store) -> None:
    raise NotImplementedError
