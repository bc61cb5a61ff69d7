-- One row per run. The view `runs` is the one to read.
create table geofair_runs (
    run_id integer not null,
    run varchar not null,
    k integer not null,
    -- 'loaded', 'recommended', 'reranked' or 'served'.
    kind varchar not null,
    -- In UTC.
    created_at timestamp not null,
    version varchar not null,
    -- The options of the verb that made the run, as JSON.
    options varchar not null,
    -- 0 for a log, whose users are not counted as it grows.
    users bigint not null,
    -- For a log, its impressions.
    "rows" bigint not null,
    -- 'input' when the ranks were given, 'score' when they follow from score and item id.
    ranked_by varchar not null,
    -- 'falling' with rank, 'rising' somewhere, or 'flat' when absent or equal within every list.
    score_order varchar not null,
    -- The split that a model of ours was trained under: '' for none, null for lists from elsewhere.
    split_id varchar,
    -- Score the run against the test ratings even if its lists hold training items.
    allow_seen boolean not null,
    -- The load left out the rows that scored below this, as masked. Null: there was no cut.
    min_score double,
    -- 'log', 'geometric:P' or numbers with commas. geofair_run_weights has the weight of each rank.
    rank_weights varchar not null
)
