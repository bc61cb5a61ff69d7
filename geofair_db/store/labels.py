"""Turn the loaded labels into memberships, which say what part of an item counts for each group.

The rules are in sql/labels. A catalogue has many items but few distinct *label sets*, so the rules run on one
item of each set. Sets with the same memberships then share a *profile*, which is what the views count by.
"""

from geofair_db.errors import InputError
from geofair_db.limits import MAX_GROUPS
from geofair_db.store.sqltext import statements, with_clause
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN

BUILT_IN_SCHEMES = ("majority", "continent", "country")
BUILT_IN_BASES = ("items", "ratings")
REST = "rest"
UNASSIGNED = "unassigned"
GROUP_NAMES = ("group_name", "group", "groups", "label", "labels")

# Fingerprints are sums of products modulo this prime, which keeps each product within 128 bits.
_PRIME = 2**61 - 1


def select_on_tables(store: Store, *wanted: str, **instead: str) -> str:
    """Return a WITH clause that defines these files of sql/labels on our tables, or on other selects."""
    tables = {name: f"select * from {store.ns}.{name}" for name in statements("schema")}
    return with_clause(wanted, tables | statements("labels") | instead)


def rebuild(store: Store) -> None:
    """Derive items, profiles and groups again. Call it after a change to labels or the catalogue."""
    store.execute(f"delete from {store.ns}.geofair_items; delete from {store.ns}.geofair_profiles")
    _find_label_sets(store)
    _find_groups_of_label_sets(store)
    _store_profiles(store)
    store.execute("drop table temp.main.geofair_label_sets")
    store.execute("drop table temp.main.geofair_label_set_groups")
    _store_groups(store, _fingerprints(store) if store.holds_runs else {})
    # The group `unknown` does not count towards the limit.
    sizes = store.rows(f"select scheme, count(*) - 1 from {store.ns}.geofair_groups group by scheme")
    for scheme, groups in sizes:
        check_size(scheme, groups)


def rebuild_groups(store: Store) -> None:
    """Derive only the groups again, which is enough after a change to the groups that targets name."""
    fingerprints = store.rows(f"select distinct scheme, labels_id from {store.ns}.geofair_groups")
    _store_groups(store, dict(fingerprints))


def rules(store: Store) -> dict[str, str]:
    """Return each scheme's rule for co-productions."""
    select = select_on_tables(store, "geofair_scheme_rules")
    return dict(store.rows(f"{select} select scheme, coproductions from geofair_scheme_rules"))


def item_schemes(store: Store) -> set[str]:
    """Return the schemes that give labels to items, rather than to their countries."""
    rows = store.rows(f"select scheme from {store.ns}.geofair_schemes where grouped_by = 'item'")
    return {scheme for (scheme,) in rows}


def check_size(scheme: str, groups: int) -> None:
    """Refuse a scheme with too many groups."""
    if groups > MAX_GROUPS:
        raise InputError(
            f"Scheme {quoted(scheme)} has {groups:,} groups, and the limit is {MAX_GROUPS:,}. "
            "Merge the small ones."
        )


def _find_label_sets(store: Store) -> None:
    """Make the temporary table geofair_label_sets, with each listed item's set of labels.

    A set is known by the XOR of its members' 128-bit digests, which costs far less than sorting lists.
    """
    ns = store.ns
    # Which label comes first matters only if some scheme counts that one alone.
    is_first = 'coalesce("position", 1) = 1' if "first" in rules(store).values() else "false"
    store.execute(
        f"""
        create temp table geofair_label_sets as
        {select_on_tables(store, "geofair_listed_items")},
        labels as not materialized (
            select item_id, '' as scheme, country as label, {is_first} as is_first
            from {ns}.geofair_item_countries where country is not null
            union all
            select item_id, scheme, coalesce(group_name, ''), {is_first}
            from {ns}.geofair_item_labels
        ),
        digests as (
            select *, md5_number(concat_ws('|', length(scheme), scheme, label, is_first)) as digest
            from (select distinct scheme, label, is_first from labels)
        )
        select item_id, in_catalogue, coalesce(label_set, 0) as label_set
        from geofair_listed_items
        left join (
            select item_id, bit_xor(digest) as label_set
            from labels inner join digests using (scheme, label, is_first) group by item_id
        ) using (item_id)
        """
    )


def _find_groups_of_label_sets(store: Store) -> None:
    """Make the temporary table geofair_label_set_groups, with the memberships of one item of each set."""
    # The majority country depends on all items, so it is found before they are narrowed to one per set.
    listed = "select item_id, in_catalogue from temp.main.geofair_label_sets"
    named = select_on_tables(store, "geofair_scheme_countries", geofair_listed_items=listed)
    store.execute(
        f"create temp table geofair_named_countries as {named} select * from geofair_scheme_countries"
    )
    one_per_set = "select min(item_id) as item_id, label_set from temp.main.geofair_label_sets group by all"
    memberships = select_on_tables(
        store,
        "geofair_memberships",
        geofair_listed_items=one_per_set,
        geofair_scheme_countries="select * from temp.main.geofair_named_countries",
    )
    store.execute(
        f"""
        create temp table geofair_label_set_groups as
        {memberships}
        select label_set, scheme, group_name, weight
        from geofair_listed_items left join geofair_memberships using (item_id);
        drop table temp.main.geofair_named_countries
        """
    )


def _store_profiles(store: Store) -> None:
    """Number the distinct sets of memberships, and fill geofair_items and geofair_profiles."""
    store.execute(
        f"""
        create temp table geofair_label_set_profiles as
        with digests as (
            select *, md5_number(concat_ws('|', length(scheme), scheme, group_name, weight)) as digest
            from (select distinct scheme, group_name, weight from temp.main.geofair_label_set_groups)
        )
        select label_set, dense_rank() over (order by bit_xor(digest)) as profile_id
        from temp.main.geofair_label_set_groups left join digests using (scheme, group_name, weight)
        group by label_set;

        insert into {store.ns}.geofair_items
        select item_id, profile_id, in_catalogue
        from temp.main.geofair_label_sets
        inner join temp.main.geofair_label_set_profiles using (label_set)
        order by item_id;

        insert into {store.ns}.geofair_profiles
        {select_on_tables(store, "geofair_scheme_rules")}
        select *, group_name = min(group_name) over (partition by profile_id, scheme) as counts_item
        from (
            select profile_id, scheme, group_name, weight
            from (
                select profile_id, min(label_set) as label_set
                from temp.main.geofair_label_set_profiles group by all
            )
            inner join temp.main.geofair_label_set_groups using (label_set)
            where scheme is not null
            union all
            select 0, scheme, '{UNKNOWN}', 1 from geofair_scheme_rules
        )
        order by scheme, profile_id, group_name;

        drop table temp.main.geofair_label_set_profiles
        """
    )


def _fingerprints(store: Store) -> dict[str, str]:
    """Return for each scheme a text that changes only when its own memberships do.

    It sums digest(item) * digest(group, weight) over all memberships, so each item is digested once.
    """
    rows = store.rows(
        f"""
        with items as (
            select profile_id, sum(md5_number_lower(cast(item_id as varchar))) % {_PRIME} as digest
            from {store.ns}.geofair_items group by profile_id
        ),
        memberships as (
            select scheme, md5_number_lower(concat_ws('|', group_name, weight)) as membership,
                cast(sum(digest) as hugeint) % {_PRIME} as items
            from {store.ns}.geofair_profiles inner join items using (profile_id)
            where group_name <> '{UNKNOWN}'
            group by scheme, group_name, weight
        )
        select scheme, hex(sum(items * membership % {_PRIME}) % {_PRIME}) from memberships group by scheme
        """
    )
    return dict(rows)


def _store_groups(store: Store, fingerprints: dict[str, str]) -> None:
    store.execute(f"delete from {store.ns}.geofair_groups")
    store.execute(
        f"""
        insert into {store.ns}.geofair_groups
        {select_on_tables(store, "geofair_scheme_groups")}
        select scheme, group_name, coproductions, coalesce(labels_id, '')
        from geofair_scheme_groups
        left join (select unnest(?::varchar[]) as scheme, unnest(?::varchar[]) as labels_id) using (scheme)
        order by scheme, group_name
        """,
        [list(fingerprints), list(fingerprints.values())],
    )
