-- What users see. With --vars "rerank: false" these are the plain lists, and the test fails.
select user_id, item_id, rank
from {{ ref("fair_lists" if var("rerank", true) else "plain_lists") }}
