-- Asked for more items than there are, implicit lists them all and then repeats item 0 at score 0.
-- One row for each such repeat. The real row of item 0 is the one with another score, or else the first.
select row_no
from source
where item_id = 0
qualify score = 0 and row_number() over (partition by user_id order by score = 0, row_no) > 1
