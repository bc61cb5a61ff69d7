name: geofair
version: "1.2.0"
config-version: 2
require-dbt-version: ">=1.10.8"

models:
  geofair:
    +materialized: table
