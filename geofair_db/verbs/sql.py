from geofair_db.store.store import Store


def sql(store: Store) -> None:
    raise NotImplementedError
