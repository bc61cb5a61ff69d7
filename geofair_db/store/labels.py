"""Turn the loaded labels into memberships."""

from geofair_db.errors import InputError
from geofair_db.limits import MAX_GROUPS
from geofair_db.store.sqltext import statements, with_clause
from geofair_db.store.store import Store
from geofair_db.text import quoted

BUILT_IN_SCHEMES = ("majority", "continent", "country")
BUILT_IN_BASES = ("items", "ratings")
UNKNOWN = "unknown"
REST = "rest"
UNASSIGNED = "unassigned"


def select_on_tables(store: Store, *wanted: str) -> str:
    """Return a WITH clause that defines these files of sql/labels on the store's tables."""
    tables = {name: f"select * from {store.ns}.{name}" for name in statements("schema")}
    return with_clause(wanted, tables | statements("labels"))


def rebuild(store: Store) -> None:
    """Derive items, profiles and groups again. Every verb that changes labels, groups or the catalogue ends so."""
    ns = store.ns
    for table in ("geofair_items", "geofair_profiles", "geofair_groups"):
        store.execute(f"delete from {ns}.{table}")
    store.execute(
        f"""
        create temp table geofair_signatures as
        {select_on_tables(store, "geofair_memberships", "geofair_listed_items")}
        select item_id, in_catalogue, memberships, dense_rank() over (order by memberships) as profile_id
        from (
            select item_id, list_sort(list(struct_pack(scheme, group_name, weight))) as memberships
            from geofair_memberships group by item_id
        )
        right join geofair_listed_items using (item_id)
        """
    )
    store.execute(
        f"""
        insert into {ns}.geofair_items
        select item_id, profile_id, in_catalogue from temp.geofair_signatures order by item_id
        """
    )
    store.execute(
        f"""
        insert into {ns}.geofair_profiles
        {select_on_tables(store, "geofair_scheme_rules")}
        select *, group_name = min(group_name) over (partition by profile_id, scheme) as counts_item
        from (
            select profile_id, unnest(memberships, recursive := true)
            from (select distinct on (profile_id) profile_id, memberships from temp.geofair_signatures)
            union all
            select 0, scheme, '{UNKNOWN}', 1 from geofair_scheme_rules
        )
        order by scheme, profile_id, group_name
        """
    )
    store.execute("drop table temp.geofair_signatures")
    store.execute(
        f"""
        insert into {ns}.geofair_groups
        {select_on_tables(store, "geofair_scheme_groups")}
        select scheme, group_name, coproductions, coalesce(labels_id, '')
        from geofair_scheme_groups
        left join (
            select scheme, hex(sum(md5_number_lower(concat_ws('|', item_id, group_name, weight)))) as labels_id
            from {ns}.item_groups where group_name <> '{UNKNOWN}' group by scheme
        ) using (scheme)
        order by scheme, group_name
        """
    )
    for scheme, groups in store.rows(f"select scheme, count(*) - 1 from {ns}.geofair_groups group by scheme"):
        if groups > MAX_GROUPS:
            raise InputError(
                f"Scheme {quoted(scheme)} has {groups:,} groups, and the limit is {MAX_GROUPS:,}. "
                "Merge the small ones. Nothing was written."
            )
