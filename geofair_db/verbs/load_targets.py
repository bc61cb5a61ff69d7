from geofair_db.store.store import Store


def load_targets(store: Store) -> None:
    raise NotImplementedError
