#!/bin/sh
# The whole job on your own files. `make run` calls it.
#   COUNTRIES=countries.csv CANDIDATES=candidates.csv [RATINGS=ratings.csv] sh examples/run.sh
# A second call replaces the labels, the ratings and the two runs in DB.
set -eu
geofair=${GEOFAIR:-geofair}
db=${DB:-out/geofair.duckdb}
run=${RUN:-candidates}
scheme=${SCHEME:-majority}
basis=${BASIS:-items}

mkdir -p "$(dirname "$db")"
"$geofair" load-countries "$db" "$COUNTRIES" --replace
if [ -n "${RATINGS:-}" ]; then
    "$geofair" load-ratings "$db" "$RATINGS" --replace
fi
"$geofair" load-candidates "$db" "$CANDIDATES" --run "$run" ${ORDER:+--order "$ORDER"} --replace
"$geofair" measure "$db" "$run" --scheme "$scheme"
"$geofair" rerank "$db" "$run" --into "${run}_fair" --scheme "$scheme" --basis "$basis" --replace
"$geofair" export "$db" "${run}_fair" "${db%.duckdb}_fair.csv" --replace
"$geofair" report "$db" --out "${db%.duckdb}.html" --replace
