-- Each user's ten best scores.
select
    user_id,
    item_id,
    row_number() over (partition by user_id order by score desc, item_id) as rank
from {{ ref("candidates") }}
qualify rank <= 10
