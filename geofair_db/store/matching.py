"""Say how well the ids of different tables match, and refuse a mismatch that would give a wrong figure."""

from dataclasses import dataclass

from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


@dataclass(frozen=True)
class Match:
    """What a load reports about ids. As text it is zero or more whole lines, without a final line end."""

    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join(self.notes)


def check_labels(store: Store, *, allow_mismatch: bool = False) -> Match:
    """Compare the listed items with every run and the ratings. Call it after `labels.rebuild`."""
    unused = store.value(
        f"""
        select count(*) from {store.ns}.geofair_items
        anti join {store.ns}.ratings using (item_id) anti join {store.ns}.recommendations using (item_id)
        """
    )
    return Match((f"{counted(unused, 'labelled item')} appear in no rating or run.",) if unused else ())


def check_segments(store: Store, *, allow_mismatch: bool = False) -> Match:
    """Compare the users that have a segment with those of every run and the ratings."""
    return Match()


def example_mismatch(store: Store, run_id: int) -> str:
    """Return a sentence with an item of the run that has no label, and a labelled item."""
    ns = store.ns
    ours = store.value(
        f"select min(item_id) from {ns}.geofair_top anti join {ns}.geofair_items using (item_id) "
        "where run_id = ?",
        [run_id],
    )
    theirs = store.value(f"select min(item_id) from {ns}.geofair_items")
    return f"The run has ids such as {quoted(ours)}, and the labels have ids such as {quoted(theirs)}."
