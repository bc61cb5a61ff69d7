#!/bin/sh
# A nightly job: load, re-rank, gate, export, prune and publish. docs/nightly.md lists its settings.
#   COUNTRIES=countries.csv CANDIDATES=tonight.parquet sh examples/nightly.sh [OPTIONS OF rerank]
# It is safe to run twice, or again after a crash: each step replaces tonight's result, whole or not at all.
# It exits 1 if the gate fails and 2 if a step cannot be done. After a failed gate, the last good lists stay.
set -euf
geofair=${GEOFAIR:-geofair}
out=${OUT:-out/nightly}
db=$out/geofair.duckdb
night=${NIGHT:-$(date -u +%Y-%m-%d)}
plain=nightly_${night}_plain
fair=nightly_${night}_fair
basis=${BASIS:-${TARGETS:+policy}}

mkdir -p "$out" || exit 2
"$geofair" load-countries "$db" "$COUNTRIES" --replace
(
    # Each file is a scheme, named after it: eu.csv is "eu".
    IFS=:
    for file in ${LABELS:-}; do
        name=${file##*/}
        "$geofair" load-groups "$db" "$file" --scheme "${name%%.*}" \
            ${COPRODUCTIONS:+"--coproductions=$COPRODUCTIONS"} --replace
    done
)
[ -z "${SEGMENTS:-}" ] || "$geofair" load-segments "$db" "$SEGMENTS" --replace
[ -z "${TARGETS:-}" ] || "$geofair" load-targets "$db" "$TARGETS" --basis "$basis" ${SCHEME:+"--scheme=$SCHEME"} --replace
"$geofair" load-candidates "$db" "$CANDIDATES" --run "$plain" --replace ${ORDER:+"--order=$ORDER"} \
    ${TRAFFIC:+"--traffic=$TRAFFIC"} ${RANK_WEIGHTS:+"--rank-weights=$RANK_WEIGHTS"}
"$geofair" rerank "$db" "$plain" --into "$fair" --basis "${basis:-items}" --replace \
    ${SCHEME:+"--scheme=$SCHEME"} ${SEGMENTS:+--per-segment} "$@"

# A feed that was cut short can be repaired as well as a whole one, so its size is checked too.
last=0
[ ! -f "$out/last_good.json" ] || last=$(sed 's/.*"users": \([0-9]*\).*/\1/' "$out/last_good.json")
gate() {
    "$geofair" gate "$db" "$fair" --tolerance "${TOLERANCE:-0.005}" \
        --min-users "${MIN_USERS:-$(((last * ${MIN_PERCENT:-80} + 99) / 100))}" \
        ${MAX_UNLABELLED:+"--max-unlabelled=$MAX_UNLABELLED"} ${MAX_USER_LOSS:+"--max-user-loss=$MAX_USER_LOSS"} "$@"
}
gate
verdict=$(gate --format json)
"$geofair" export "$db" "$fair" "$out/lists.parquet" --replace
"$geofair" export "$db" "$fair" "$out/prices.parquet" --prices --replace
{ printf '%s\n' "$verdict" > "$out/last_good.new" && mv "$out/last_good.new" "$out/last_good.json"; } || exit 2
"$geofair" prune "$db" --match 'nightly_*' --older-than "${KEEP_DAYS:-7}" --keep 2
"$geofair" publish "$db" "$out/dashboard.duckdb" --replace
