#!/bin/sh
# A nightly job: load, re-rank, gate, export, prune and publish. docs/nightly.md explains it.
#   COUNTRIES=countries.csv CANDIDATES=tonight.parquet sh examples/nightly.sh
# It is safe to run twice, or again after a crash: each step replaces tonight's result, whole or not at all.
# It exits 1 if the gate fails and 2 if a step cannot be done. After a failed gate, the last good lists stay.
set -eu
geofair=${GEOFAIR:-geofair}
out=${OUT:-out/nightly}
db=$out/geofair.duckdb
night=${NIGHT:-$(date -u +%Y-%m-%d)}
plain=nightly_${night}_plain
fair=nightly_${night}_fair

mkdir -p "$out" || exit 2
"$geofair" load-countries "$db" "$COUNTRIES" --replace
"$geofair" load-candidates "$db" "$CANDIDATES" --run "$plain" --replace
"$geofair" rerank "$db" "$plain" --into "$fair" --scheme "${SCHEME:-majority}" --basis "${BASIS:-items}" --replace
"$geofair" gate "$db" "$fair" --tolerance "${TOLERANCE:-0.005}"
"$geofair" export "$db" "$fair" "$out/lists.parquet" --replace
"$geofair" prune "$db" --match 'nightly_*' --older-than "${KEEP_DAYS:-7}" --keep 2
"$geofair" publish "$db" "$out/dashboard.duckdb" --replace
