from geofair_db.store.store import Store


def load_candidates(store: Store) -> None:
    raise NotImplementedError
