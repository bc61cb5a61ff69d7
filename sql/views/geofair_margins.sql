-- One row per day, cut, scheme and kind of basis, with half the width of a 95% interval for each group's shares.
-- It is Student's, on the clusters' residuals y - n * share. docs/logs.md gives the formula and its reasons.
with spreads as (
    select
        "day", scheme, cut, group_name, is_own, measure,
        greatest(yy - 2 * yn * y / n + nn * (y / n) * (y / n), 0) / (n * n) as variance,
        -- A large cluster pulls the share towards itself, and so leaves only this part of the variance in sight.
        1 - 2 * nnn / (n * nn) + nn / (n * n) as seen,
        -- One over the degrees of freedom: the number of equal clusters that would do as well, less one.
        1 / greatest(n * n / nn - 1, 1) as x
    from geofair_moments
    where clustered and n > 0
),

margins as (
    select
        *,
        -- Student's 97.5% point, to 0.05%. Abramowitz and Stegun's 26.7.5 gives four terms, and the rest are fitted.
        (1.959964 + x * (2.372271 + x * (2.822499 + x * (2.555850 + x * (1.7215 + x * (0.2581 + x * 1.0135))))))
        * sqrt(variance / seen) as margin
    from spreads
    -- A lone cluster shows no spread.
    where seen > 1e-9
)

select
    "day" as "day",
    scheme as scheme,
    cut as cut,
    is_own as is_own,
    map_from_entries(list((group_name, margin)) filter (where measure = 'visibility')) as visibility,
    map_from_entries(list((group_name, margin)) filter (where measure = 'exposure')) as exposure
from margins
group by "day", scheme, cut, is_own
