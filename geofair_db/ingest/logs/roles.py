"""The columns of a log, and the headers by which each is found."""

from dataclasses import replace

from geofair_db.ingest.columns.roles import USER_FALLBACKS, USER_NAMES, Column, Role, item_role
from geofair_db.ingest.columns.usual_roles import LIST_NAMES

TIME_NAMES = ("timestamp", "ts", "event_time", "event_timestamp", "served_at", "shown_at", "impression_time")
TIME_FALLBACKS = ("time", "datetime", "created_at", "date", "day")
RANK_NAMES = ("rank", "position", "pos")
REQUEST_NAMES = ("request_id", "request", "req_id", "slate_id", "list_id")
REQUEST_FALLBACKS = ("query_id", "session_id")
# In lists from a search engine a query stands for the user. In a log it does not.
QUERY_NAMES = ("query_id", "qid", "q_id", "query")
SURFACE_NAMES = ("surface", "placement", "widget", "shelf", "carousel")
SEGMENT_NAMES = ("segment", "user_segment", "market", "territory")
CLICKED_NAMES = ("clicked", "click", "is_click", "is_clicked", "was_clicked")
TOTAL_FORMS = ("{}s", "{}_count", "{}s_count", "n_{}s", "num_{}s", "total_{}s", "sum_{}s")
COUNT_NAMES = (*(form.format("impression") for form in TOTAL_FORMS), "imps", "impr")
COUNT_FALLBACKS = ("count", "counts", "cnt", "row_count", "count_star")
CLICKS_NAMES = tuple(form.format("click") for form in TOTAL_FORMS)
# Beside one of these, a count may just as well describe the list or the item.
CLUSTER_ROLES = ("user_id", "request_id")
# What --count takes to say that each row is one impression.
NO_COUNT = "none"


def log_roles(
    *,
    timestamp: Column | None,
    item: Column | None,
    rank: Column | None,
    user: Column | None,
    request: Column | None,
    surface: Column | None,
    segment: Column | None,
    count: Column | None,
    clicked: Column | None,
) -> list[Role]:
    """Return the roles of a log's columns, given the column that the user named for each, if any."""
    user_names = [name for name in USER_NAMES if name not in QUERY_NAMES]
    roles = [
        Role("timestamp", TIME_NAMES, timestamp, "moment", fallback=TIME_FALLBACKS),
        replace(item_role(item, fallback=LIST_NAMES), listed=True),
        # A list of items gives ranks by its order.
        Role("rank", RANK_NAMES, rank, "number", required=False, fallback=("slot",), listed=True),
        _optional(Role("user_id", user_names, user, "id", fallback=USER_FALLBACKS)),
        _optional(Role("request_id", REQUEST_NAMES, request, "id", fallback=REQUEST_FALLBACKS)),
        _optional(Role("surface", SURFACE_NAMES, surface)),
        _optional(Role("segment", SEGMENT_NAMES, segment)),
    ]
    if count != NO_COUNT:
        counts = Role("count", COUNT_NAMES, count, "number", required=False, fallback=COUNT_FALLBACKS)
        roles.append(replace(counts, not_beside=CLUSTER_ROLES))
    if clicked is None:
        clicks = Role("clicks", CLICKS_NAMES, kind="number", option="--clicked", only_beside=("count",))
        roles.append(_optional(clicks))
    roles.append(_optional(Role("clicked", CLICKED_NAMES, clicked, listed=True, not_beside=("clicks",))))
    return roles


def _optional(role: Role) -> Role:
    return replace(role, required=False, complete=False)
