-- Tonight's lists, which the package measures. With --vars "rerank: false" they are the plain ones.
select user_id, item_id, rank
from {{ ref("fair_lists" if var("rerank", true) else "plain_lists") }}
