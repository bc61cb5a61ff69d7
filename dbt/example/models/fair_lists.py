import geofair_db


def model(dbt, session):
    """Re-rank the candidates, so that each continent gets its share of the catalogue."""
    with geofair_db.connect(":memory:") as db:
        db.load_countries(dbt.ref("item_countries"))
        db.load_candidates(dbt.ref("candidates"), run="plain")
        db.rerank("plain", into="fair", scheme="continent", strict=True)
        lists = db.frame("select user_id, item_id, rank from top_k where run = 'fair'")
    return lists
