from geofair_db.store.store import Store


def frontier(store: Store) -> None:
    raise NotImplementedError
