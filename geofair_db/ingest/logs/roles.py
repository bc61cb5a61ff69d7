"""The columns of a log, and the headers by which each is found."""

from geofair_db.ingest.columns.roles import USER_NAMES, Column, Role, item_role

TIME_NAMES = ("timestamp", "ts", "event_time", "event_timestamp", "served_at", "shown_at", "impression_time")
TIME_FALLBACKS = ("time", "datetime", "created_at", "date", "day")
RANK_NAMES = ("rank", "position", "pos")
REQUEST_NAMES = ("request_id", "request", "req_id", "slate_id", "list_id")
REQUEST_FALLBACKS = ("query_id", "session_id")
# In lists from a search engine a query stands for the user. In a log it does not.
QUERY_NAMES = ("query_id", "qid", "q_id", "query")
SURFACE_NAMES = ("surface", "placement", "widget", "shelf", "carousel")
SEGMENT_NAMES = ("segment", "user_segment", "market", "territory")
CLICK_NAMES = ("clicked", "click", "is_click", "is_clicked", "was_clicked")


def log_roles(
    *,
    timestamp: Column | None,
    item: Column | None,
    rank: Column | None,
    user: Column | None,
    request: Column | None,
    surface: Column | None,
    segment: Column | None,
    clicked: Column | None,
) -> list[Role]:
    """Return the roles of a log's columns, given the column that the user named for each, if any."""
    user_names = [name for name in USER_NAMES if name not in QUERY_NAMES]
    return [
        Role("timestamp", TIME_NAMES, timestamp, "time", fallback=TIME_FALLBACKS),
        item_role(item),
        Role("rank", RANK_NAMES, rank, "number", fallback=("slot",)),
        Role("user_id", user_names, user, "id", required=False, complete=False),
        Role(
            "request_id",
            REQUEST_NAMES,
            request,
            "id",
            required=False,
            complete=False,
            fallback=REQUEST_FALLBACKS,
        ),
        Role("surface", SURFACE_NAMES, surface, "text", required=False, complete=False),
        Role("segment", SEGMENT_NAMES, segment, "text", required=False, complete=False),
        Role("clicked", CLICK_NAMES, clicked, "text", required=False, complete=False),
    ]
