"""Steps that give each scheme, group, segment or surface in a warehouse one spelling, as loads do."""

from collections.abc import Mapping
from textwrap import indent

from geofair_db.ingest.labels.own_labels import GAPS
from geofair_db.store.labels import REST, UNASSIGNED, UNKNOWN
from geofair_db.warehouse.dialects import Dialect

# A table's standing: it only refers to names, it gives them, or it holds those of the database.
REFERS, GIVES, KNOWN = range(3)
# What a cell stands for when it has one of these, however it is spelt.
OF_GROUPS = dict.fromkeys((*GAPS, UNKNOWN)) | {REST: REST}
OF_SEGMENTS = dict.fromkeys(GAPS) | {UNASSIGNED: UNASSIGNED}
OF_SCHEMES = {"": None}


def mentions(d: Dialect, table: str, column: str, standing: int, *, by_scheme: bool = False) -> str:
    """Return a select of the spellings in a column. Groups are named `by_scheme`."""
    scheme, uses = "scheme" if by_scheme else "''", "count(*)" if standing == GIVES else 0
    written = column if standing == KNOWN else _written(d, column)
    return (
        f"select {scheme} as scope, {written} as written, {standing} as standing, {uses} as uses\n"
        f"from {table} where {column} is not null group by 1, 2"
    )


def names(d: Dialect, reserved: Mapping[str, str | None], *mentioned: str) -> str:
    """Return each spelling as `written`, with its `name`, and the `standing` and `uses` of that name.

    The highest standing wins, and then the commonest spelling. Where an engine cannot tell if `text.loose`
    would merge two spellings, it stops.
    """

    def alike(*spellings: str) -> str:
        return f"likeness in ({', '.join(d.likeness.format(d.constant(each)) for each in spellings)})"

    kept = "".join(f"\n        when {alike(each)} then '{each}'" for each, name in reserved.items() if name)
    order = f"standing desc, uses desc, {d.by_bytes.format('written')}"
    best = f"over (partition by scope, likeness order by {order})"
    pair = f"written || ' and ' || first_value(written) {best}"
    folded = f"trim(trailing '.' from replace(trim({d.folded.format('written')}), chr(223), 'ss'))"
    listed = indent("\nunion all\n".join(mentioned), 12 * " ")
    return d.once.format(f"""select
    scope,
    written,
    case
        when {alike(*(each for each, name in reserved.items() if not name))} then null{kept}
        when standing = {KNOWN} then written
        when folded = first_value(folded) {best}
            then first_value(written) {best}
        else {d.stop(f"{pair} || ' may be one name. Spell them alike, or rename one'")}
    end as name,
    max(standing) over (partition by scope, likeness) as standing,
    sum(uses) over (partition by scope, likeness) as uses
from (
    select *, {d.likeness.format("folded")} as likeness
    from (
        select scope, written, max(standing) as standing, sum(uses) as uses, {folded} as folded
        from (
{listed}
        ) as mentions
        group by scope, written
    ) as spellings
) as spellings""")


def joined(d: Dialect, kind: str, column: str, scope: str = "''") -> str:
    """Return the join that gives a column's names as KIND_names.name, from the step geofair_KIND_names."""
    names = f"{kind}_names"
    on = f"{names}.written = {_written(d, column)}" + f" and {names}.scope = {scope}" * (scope != "''")
    return f"left join geofair_{names} as {names} on {on}"


def _written(d: Dialect, column: str) -> str:
    return f"trim(cast({column} as {d.text}))"
