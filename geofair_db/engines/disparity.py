"""The views `disparity` and `disparity_by_segment` as one query over a warehouse's tables."""

from geofair_db.engines import labelling
from geofair_db.engines.dialects import Dialect
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.labelling import Tables
from geofair_db.engines.rule import Rule, numbered
from geofair_db.engines.sorting import checked_lists
from geofair_db.errors import InputError
from geofair_db.store import audit, candidates, policies, reranks, runs
from geofair_db.store.labels import BUILT_IN_BASES, UNKNOWN
from geofair_db.store.store import Store
from geofair_db.text import quoted

# The tables that store/labels.py derives. Here each item is a profile of its own.
PROFILES = {
    "geofair_items": """select item_id, row_number() over (order by item_id) as profile_id, in_catalogue
from geofair_listed_items""",
    "geofair_profiles": f"""select
    items.profile_id,
    members.scheme,
    members.group_name,
    members.weight,
    row_number() over (partition by members.scheme, members.item_id order by members.group_name) = 1
        as counts_item
from geofair_memberships as members
inner join geofair_items as items on items.item_id = members.item_id
union all
select 0, scheme, '{UNKNOWN}', 1, true from geofair_scheme_rules""",
}


def disparity_query(
    store: Store,
    run: str,
    inputs: Inputs,
    tables: Tables,
    scheme: str | None,
    basis: str | None,
    per_segment: bool | None,
) -> tuple[list[str], dict[str, str], str]:
    """Return the sentences that introduce the query, its steps and its last select."""
    d, made = inputs.dialect, runs.find(store, run)
    stored = reranks.find(store, run)[1] if made.kind == "reranked" else None
    made_for = stored if stored and scheme in (None, stored.scheme) else None
    scheme = scheme or (stored.scheme if stored else "majority")
    basis = basis or (made_for.basis if made_for else "items")
    per_segment = bool(made_for and made_for.per_segment) if per_segment is None else per_segment
    audit.check_request(
        store, scheme, None if basis == "ratings" and "ratings" in tables else basis, per_segment=per_segment
    )
    groups, coproductions, _ = policies.read_groups(store, scheme)
    input_order = (stored.parent_ranked_by if stored else made.ranked_by) == "input"
    numeric = stored.numeric_items if stored else candidates.has_numeric_items(store, made)
    steps = PROFILES | labelling.label_steps(store, scheme, inputs, tables)
    table, ranked = _measured(tables, input_order)
    steps |= top_k_steps(inputs, table, made.k, ranked=ranked, numeric_items=numeric)
    steps |= {
        "geofair_runs": d.rows({"run_id": "integer", "run": d.text, "k": "integer"}, [(1, run, made.k)]),
        "geofair_segments": d.rows({"user_id": inputs.user_type, "segment": d.text}, []),
        "geofair_ratings": ratings_step(
            inputs,
            tables.read("ratings", "user_id and item_id, the training part only")
            if basis == "ratings" and "ratings" in tables
            else None,
        ),
        "geofair_known_groups": d.rows(
            {"scheme": d.text, "group_name": d.text, "coproductions": d.text},
            [(scheme, name, coproductions) for name in groups],
        ),
        "geofair_groups": "select * from geofair_known_groups\nunion\n"
        + f"select scheme, group_name, '{coproductions}' from geofair_profiles",
    }
    if per_segment:
        table = tables.read(
            "segments", "user_id and segment", "The shares are taken for each of the users' segments"
        )
        steps["geofair_segments"] = inputs.segments(table)
    about = [
        f"The disparity of the top {made.k}, in the columns of the view {_view(per_segment)}.",
        f"Scheme {quoted(scheme)}, basis {quoted(basis)}. Co-productions: {coproductions}.",
    ]
    if missing := _missing_table(store, scheme, basis, tables):
        about.append(
            f"The targets are constants from the database. Pass --{missing} to have them counted here."
        )
        steps["geofair_ranges"] = _stored_ranges(store, d, scheme, basis, per_segment)
    else:
        steps["geofair_own_targets"] = _own_targets(store, d, scheme, basis)
    order = "segment, group_name" if per_segment else "group_name"
    return (
        about,
        steps,
        f"select * from geofair_{_view(per_segment)}\nwhere basis = {d.constant(basis)}\norder by {order}",
    )


def ratings_step(inputs: Inputs, table: str | None) -> str:
    """Return the table `ratings`, which may be empty. A pair counts once, however often it repeats."""
    d = inputs.dialect
    pairs = d.rows({"user_id": inputs.user_type, "item_id": inputs.item_type}, [])
    if table is not None:
        pairs = f"select distinct {inputs.user('user_id')} as user_id, {inputs.item('item_id')} as item_id from {table}"
    fixed = f"cast(null as {d.double}) as rating, 'train' as part, true as is_latest, false as is_implicit"
    return f"select user_id, item_id, {fixed}\nfrom (\n{pairs}\n) as pairs"


def top_k_steps(
    inputs: Inputs, table: str, k: int | str, *, ranked: bool, numeric_items: bool
) -> dict[str, str]:
    """Return the view top_k for the one run of geofair_runs, by a table's ranks or else by its scores."""
    d = inputs.dialect
    rule = Rule(by_rank=ranked, input_order=ranked, numeric_items=numeric_items)
    ids = f"{inputs.user('user_id')} as user_id, {inputs.item('item_id')} as item_id"
    return {
        "geofair_ranked": numbered(rule.given(d, table), rule.plain_order(d), "rank"),
        "geofair_lists": f"select * from geofair_ranked where rank <= {k}",
        "geofair_checked": checked_lists(rule, d),
        "geofair_top_k": f"select runs.run, {ids}, rank\nfrom geofair_checked\ncross join geofair_runs as runs",
    }


def _view(per_segment: bool) -> str:
    return "disparity_by_segment" if per_segment else "disparity"


def _measured(tables: Tables, input_order: bool) -> tuple[str, bool]:
    """Return the table to measure, and whether its order is that of its ranks."""
    if ("lists" in tables) == ("candidates" in tables):
        raise InputError(
            "Name one table to measure: --lists for ranked lists, or --candidates for their plain top k."
        )
    option, ranked = ("lists", True) if "lists" in tables else ("candidates", input_order)
    return tables.read(option, f"user_id, item_id and {'rank' if ranked else 'score'}"), ranked


def _missing_table(store: Store, scheme: str, basis: str, tables: Tables) -> str | None:
    """Return the option for a table on which the targets rest, and that the query was not given."""
    if basis == "ratings":
        return None if "ratings" in tables else "ratings"
    rests_on_it = labelling.groups_items(store, scheme) or store.rows(
        f"from {store.ns}.geofair_catalogue limit 1"
    )
    return "catalogue" if basis in BUILT_IN_BASES and rests_on_it and "catalogue" not in tables else None


def _stored_ranges(store: Store, d: Dialect, scheme: str, basis: str, per_segment: bool) -> str:
    types = {"pooled": "boolean", "is_own": "boolean"} | dict.fromkeys(
        ("segment", "scheme", "basis", "group_name"), d.text
    )
    return _stored(store, d, "geofair_ranges", types, scheme, basis, f"pooled <> {per_segment}")


def _own_targets(store: Store, d: Dialect, scheme: str, basis: str) -> str:
    types = dict.fromkeys(("segment", "scheme", "basis", "group_name"), d.text)
    return _stored(store, d, "geofair_own_targets", types, scheme, basis, "true")


def _stored(
    store: Store, d: Dialect, table: str, types: dict[str, str], scheme: str, basis: str, where: str
) -> str:
    types = types | dict.fromkeys(("min_share", "max_share"), d.double)
    select = f"select {', '.join(types)} from {store.ns}.{table} where scheme = ? and basis = ? and {where} order by all"
    return d.rows(types, store.rows(select, [scheme, basis]))
