name: geofair
version: "1.1.0"
config-version: 2
require-dbt-version: ">=1.10.5"

models:
  geofair:
    +materialized: table
