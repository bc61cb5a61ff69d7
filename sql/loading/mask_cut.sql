-- The score below which rows are masked, or no row if none is. Masks lie below the highest gap that is $gap
-- times the span of the scores above it, if those take at least three values.
with levels as (
    -- Such a gap more than doubles the distance from the top, so it lies between two of these levels.
    select min(score) as low, max(score) as high
    from source
    where score >= $padding
    group by floor(log2(nullif((select max(score) from source) - score, 0)))
),

gaps as (
    select
        low as above,
        lead(high) over downwards as below,
        max(high) over downwards - low as span,
        sum(case when low < high then 2 else 1 end) over downwards as values_above
    from levels
    window downwards as (order by low desc)
)

-- As many times the span from the scores as the masks are from the cut: tomorrow's may differ, on both sides.
select least(above - sqrt(span) * sqrt(above - below), 0) as cut
from gaps
where values_above >= 3
    and above - below > $gap * span
    -- Peaked probabilities, their logs and counts have such gaps too, and are never this low.
    and below < case when above >= 0 then 0 else $below_logs end
order by above desc
limit 1
