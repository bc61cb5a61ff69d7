"""Turn the schemes and groups that a table of targets names into the names that the database has."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.labels import targets
from geofair_db.store import labels
from geofair_db.store.store import Store
from geofair_db.text import listed, loose, quoted
from geofair_db.unlabelled import UNKNOWN


class SchemeNotNamedError(InputError):
    """Neither an option nor a column says which scheme the targets are for."""


def check_scheme(store: Store, scheme: str) -> None:
    """Refuse a scheme that has not been loaded."""
    schemes = sorted(labels.rules(store))
    if scheme not in schemes:
        others = f"It has {listed(schemes)}. " if schemes else ""
        verb = "load-countries" if scheme in labels.BUILT_IN_SCHEMES else "load-groups"
        raise InputError(f"This database has no scheme {quoted(scheme)}. {others}Load it with {verb}.")


def with_schemes(store: Store, rows: pl.DataFrame, scheme: str | None) -> pl.DataFrame:
    """Return the rows with the scheme of each. Beside --scheme, a column that names no other is a remark."""
    known = sorted(labels.rules(store))
    by_spelling = {loose(name): name for name in known}
    written = rows["scheme"].drop_nulls().unique().sort().to_list() if "scheme" in rows else []
    stored_names = {name: name if name in known else by_spelling.get(loose(name), name) for name in written}
    if scheme is not None:
        others = sorted({name for name in stored_names.values() if name in known and name != scheme})
        if others:
            raise InputError(
                f"--scheme is {quoted(scheme)}, and the targets' column of schemes names {listed(others)}. "
                "Leave out --scheme to load each row for its own."
            )
        return rows.with_columns(scheme=pl.lit(scheme))
    if not stored_names:
        if len(known) == 1:
            return rows.with_columns(scheme=pl.lit(known[0]))
        raise SchemeNotNamedError('Say which scheme the targets are for, with --scheme or a column "scheme".')
    for name in stored_names.values():
        check_scheme(store, name)
    return rows.with_columns(pl.col("scheme").replace_strict(stored_names))


def with_stored_groups(store: Store, scheme: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of one scheme with each group as it is stored: "france" becomes "FR"."""
    known = targets.nameable_groups(store, scheme)
    by_spelling = {loose(name): name for name in known}
    recogniser = Recogniser()
    stored_names = {}
    for written in rows["group_name"].unique(maintain_order=True):
        if loose(written) == UNKNOWN:
            raise InputError(f'The group "{UNKNOWN}" can have no target. Leave it out.')
        name = by_spelling.get(loose(written))
        if name is None and scheme in ("country", "majority"):
            mentions = recogniser.mentions(written)
            name = mentions[0].country if len(mentions) == 1 else None
        if name not in known:
            hint = _hint_on_groups(store, scheme, known)
            raise InputError(f"Scheme {quoted(scheme)} has no group {quoted(written)}. {hint}")
        stored_names[written] = name
    return rows.with_columns(pl.col("group_name").replace_strict(stored_names))


def _hint_on_groups(store: Store, scheme: str, known: list[str]) -> str:
    if scheme != "country":
        return f"Its groups are {listed(known)}."
    filled = sorted(targets.filled_groups(store, scheme))
    return f"Give one country to a row, by code or name. Those with items are {listed(filled)}."
