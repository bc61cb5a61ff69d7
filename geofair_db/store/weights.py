"""Store and read the traffic of a run: how much each of its users counts."""

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.store import labels
from geofair_db.store.runs import Run
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


def traffic(store: Store, run: Run) -> np.ndarray | None:
    """Return each user's weight over the mean weight, in the order of user_no. None if all count alike."""
    rows = store.frame(
        f"select weight from {store.ns}.geofair_traffic where run_id = {run.run_id} order by user_no"
    )
    return rows["weight"].to_numpy() if rows.height else None


def inherit(store: Store, parent: Run, child: Run) -> None:
    """Give a run, which has its parent's users and numbers them alike, the parent's traffic."""
    store.execute(
        f"""
        insert into {store.ns}.geofair_traffic by name
        select * replace ({child.run_id} as run_id) from {store.ns}.geofair_traffic
        where run_id = {parent.run_id}
        """
    )


def save_traffic(store: Store, run: Run, given: pl.DataFrame) -> int:
    """Weigh the users of a stored run, and return how many of them had no row and got the mean weight.

    `given` has one row per user_id, in the stored type, with a weight that is finite and not negative.
    """
    listed = f"select user_no, user_id from {store.ns}.geofair_top where run_id = {run.run_id} and rank = 1"
    users = relative(store, listed, given, run.run)
    store.insert("geofair_traffic", users.sort("user_no").drop("is_given").with_columns(run_id=run.run_id))
    check_segments(store, run)
    return users.filter(is_given=False).height


def relative(store: Store, listed: str, given: pl.DataFrame, run: str) -> pl.DataFrame:
    """Return the users that the query `listed` gives, each with their weight over the mean weight."""
    with store.registered(given) as name:
        sources = {"geofair_list_users": listed, "geofair_given_traffic": f"select * from {name}"}
        users = store.frame(
            labels.select_on_tables(store, "geofair_relative_traffic", **sources)
            + "select * from geofair_relative_traffic inner join geofair_list_users using (user_id)"
        )
    if users["weight"].has_nulls():
        raise InputError(f"The traffic gives no user of run {quoted(run)} a weight above 0.")
    return users


def check_segments(store: Store, run: Run) -> None:
    """Refuse a run in which all users of a segment weigh nothing, since that segment has no shares."""
    weightless = store.rows(
        f"""
        select coalesce(segments.segment, 'unassigned')
        from {store.ns}.geofair_traffic as traffic
        left join {store.ns}.geofair_segments as segments using (user_id)
        where traffic.run_id = {run.run_id}
        group by all having max(traffic.weight) = 0 order by all
        """
    )
    refuse_idle(run.run, [name for (name,) in weightless])


def refuse_idle(run: str, segments: list[str]) -> None:
    """Refuse these segments, if there are any, for having no weight."""
    if segments:
        raise InputError(
            f"The traffic of run {quoted(run)} gives no weight to {counted(len(segments), 'segment')} "
            f"(first: {quoted(segments[0])}), so it has no shares there. Give some of those users a weight "
            "above 0, or leave out their lists."
        )
