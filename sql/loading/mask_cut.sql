-- The score below which rows are masked, or no row if none is. Masks lie below the highest gap that is $gap
-- times the span of the scores above it, if those take at least three values. A gap that is only as wide as
-- that span will do if all that lies below it is one whole number in several rows, such as -100.
with levels as (
    -- Such a gap at least doubles the distance from the top, so it lies between two of these levels.
    select min(score) as low, max(score) as high, count(*) as copies
    from source
    where score >= $padding
    group by floor(log2(nullif((select max(score) from source) - score, 0)))
),

gaps as (
    select
        low as above,
        lead(high) over downwards as below,
        lead(low) over downwards = min(low) over () and lead(low = high and copies > 1) over downwards
            as is_constant_below,
        max(high) over downwards as top_score,
        max(high) over downwards - low as span,
        sum(case when low < high then 2 else 1 end) over downwards as values_above
    from levels
    window downwards as (order by low desc)
)

-- As many times the span from the scores as the masks are from the cut: tomorrow's may differ, on both sides.
-- A narrow gap has no room for that, and is cut in the middle.
select least(above - least(sqrt(span) * sqrt(above - below), (above - below) / 2), 0) as cut
from gaps
where values_above >= 3
    and below < 0
    and (
        -- Peaked probabilities, their logs and counts have wide gaps too, and are never this low.
        (above - below > $gap * span and (above >= 0 or below < $below_logs))
        or (
            above - below >= span and is_constant_below and below = floor(below)
            and (
                -- No probability is negative.
                (above >= 0 and top_score <= 1)
                -- Among negated counts, a whole number is nothing special.
                or (below <= $mild_mask and (above >= 0 or above <> floor(above)))
            )
        )
    )
order by above desc
limit 1
