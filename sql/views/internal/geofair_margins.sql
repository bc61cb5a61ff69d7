-- One row per day, cut, scheme and kind of basis, with the margins of each group's shares, and of an unseen group's.
-- A margin reaches the farther end of Wilson's 95% interval. docs/logs.md gives the formula and its reasons.
with spreads as (
    select
        "day", scheme, cut, group_name, is_own, measure,
        y / n as share,
        greatest(y / n * (1 - y / n), 1e-15) as binomial,
        greatest(yy - 2 * yn * y / n + nn * (y / n) * (y / n), 0) / (n * n) as variance,
        yy / (n * n) as scale,
        -- A large cluster pulls the share towards itself, and so leaves only this part of the variance in sight.
        1 - 2 * nnn / (n * nn) + nn / (n * n) as seen,
        -- The number of equal clusters that would do as well as all of them.
        n * n / nn as clusters,
        -- The same for those that saw the group, or for those that saw anything else if they are fewer.
        least(y * y / greatest(yy, 1e-15 * nn), (n - y) * (n - y) / greatest(nn - 2 * yn + yy, 1e-15 * nn)) as witnesses,
        -- One over the degrees of freedom.
        1 / greatest(n * n / nn - 1, 1) as x
    from geofair_moments
    where clustered and n > 0
),

trusted as (
    select
        *,
        -- The spread among under ten witnesses says little, and gives way to that of all-or-nothing clusters.
        least(witnesses / 10, 1) as trust,
        -- Student's 97.5% point, to 0.05%. Abramowitz and Stegun's 26.7.5 gives four terms, and the rest are fitted.
        1.959964 + x * (2.372271 + x * (2.822499 + x * (2.555850 + x * (1.7215 + x * (0.2581 + x * 1.0135))))) as t
    from spreads
    -- A lone cluster shows no spread.
    where seen > 1e-9
),

sized as (
    select
        *,
        t * t * (trust * variance / seen / binomial + (1 - trust) / clusters) as a,
        -- Wilson's bound for the part of all clusters that is of a kind of which none was drawn.
        t * t / (clusters + t * t) as unseen
    from trusted
),

margins as (
    select
        *,
        greatest(
            (sqrt(a * binomial + a * a / 4) + a * abs(share - 0.5)) / (1 + a),
            -- Every cluster has the same share, but those of another kind could have any.
            case when variance <= 1e-10 * scale then unseen * greatest(share, 1 - share) else 0 end
        ) as margin
    from sized
)

select
    "day" as "day",
    scheme as scheme,
    cut as cut,
    is_own as is_own,
    map_from_entries(list((group_name, margin)) filter (where measure = 'visibility')) as visibility,
    map_from_entries(list((group_name, margin)) filter (where measure = 'exposure')) as exposure,
    max(unseen) filter (where measure = 'visibility') as unseen_visibility,
    max(unseen) filter (where measure = 'exposure') as unseen_exposure
from margins
group by "day", scheme, cut, is_own
