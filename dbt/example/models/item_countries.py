import geofair_db


def model(dbt, session):
    """Turn names such as "United States" or "UK, France" into one alpha-2 code to a row."""
    with geofair_db.connect(":memory:") as db:
        db.load_countries(dbt.ref("countries"))
        countries = db.frame("select item_id, country, position from geofair_item_countries")
    return countries
