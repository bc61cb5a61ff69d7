from geofair_db.store.store import Store


def load_groups(store: Store) -> None:
    raise NotImplementedError
