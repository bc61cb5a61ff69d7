-- One row per run that can be scored and user who has a list and a relevant test item.
select
    scores.run as run,
    scores.user_id as user_id,
    scores.ndcg as ndcg,
    scores."precision" as "precision",
    scores.recall as recall,
    scores.mrr as mrr,
    scores.hit_rate as hit_rate
from geofair_user_accuracy as scores
inner join geofair_scorable as scorable on scorable.run = scores.run
where scorable.withheld is null
