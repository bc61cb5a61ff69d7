from geofair_db.store.store import Store


def load_segments(store: Store) -> None:
    raise NotImplementedError
