-- One row per re-ranked run: what it was made from, the rule that orders its lists, and what it cost.
create table geofair_reranks (
    run_id integer not null,
    parent_run varchar not null,
    parent_run_id integer not null,
    schemes varchar[] not null,
    basis varchar not null,
    per_segment boolean not null,
    -- The fingerprint of each scheme's memberships.
    labels_id varchar not null,
    -- As JSON, the group that each country was in, for `majority` and for the user's own groups of countries.
    countries varchar not null,
    -- 'score', 'relative' if each user's scores were divided by their best, or 'log-odds'.
    loss varchar not null,
    -- 'visibility' or 'both'.
    passes varchar not null,
    -- 'score' for the model's scores, 'rank' for -ln(rank).
    scored_by varchar not null,
    -- How the parent's plain order came about: 'input' or 'score'.
    parent_ranked_by varchar not null,
    -- Whether equal scores went by item id as a number, rather than as text.
    numeric_items boolean not null,
    -- Whether the prices leave a candidate at exactly 0 where it is, and whether the parent had any.
    holds_zeros boolean not null,
    has_zeros boolean not null,
    protect_top integer not null,
    max_changes integer,
    tolerance double not null,
    -- The power of two of which every price is a multiple.
    price_step double not null,
    lists_changed bigint not null,
    score_loss double not null,
    plain_score double not null,
    -- The score loss, or under another loss that of the divided scores or of the log-odds.
    fitted_loss double not null,
    -- With --certify: no lists as near to the targets have a lower fitted_loss.
    loss_bound double
)
