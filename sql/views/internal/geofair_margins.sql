-- One row per run, day, series, scheme and kind of basis, with the margins of each group's shares and an unseen one's.
--
-- A margin reaches the farther end of Wilson's 95% interval. docs/logs.md gives the formula and its reasons, and
-- geofair_moments explains the sums y, n, yy, yn, nn and nnn.
with spreads as (
    select
        run, "day", scheme, series, group_key, is_own, measure,
        y / n as share,
        greatest(y / n * (1 - y / n), 1e-15) as binomial_variance,
        greatest(yy - 2 * yn * y / n + nn * (y / n) * (y / n), 0) / (n * n) as variance,
        yy / (n * n) as scale,
        -- A large cluster pulls the share towards itself, so the variance above is only this part of the true one.
        1 - 2 * nnn / (n * nn) + nn / (n * n) as bias_correction,
        -- The number of equal clusters that would do as well as all of them.
        n * n / nn as clusters,
        -- The same for those that saw the group, or for those that saw anything else if they are fewer.
        least(
            y * y / greatest(yy, 1e-15 * nn),
            (n - y) * (n - y) / greatest(nn - 2 * yn + yy, 1e-15 * nn)
        ) as informative_clusters,
        -- One over the degrees of freedom.
        1 / greatest(n * n / nn - 1, 1) as inv_df
    from geofair_moments
    where clustered and n > 0
),

trusted as (
    select
        *,
        -- The variance among fewer than ten clusters says little, and gives way to that of all-or-nothing ones.
        least(informative_clusters / 10, 1) as trust,
        -- Student's 97.5% point, to 0.05%. Abramowitz and Stegun's 26.7.5 gives four terms, and the rest are fitted.
        1.959964 + inv_df * (2.372271 + inv_df * (2.822499 + inv_df * (2.555850
            + inv_df * (1.7215 + inv_df * (0.2581 + inv_df * 1.0135))))) as t
    from spreads
    -- A lone cluster shows no spread.
    where bias_correction > 1e-9
),

sized as (
    select
        *,
        t * t * (trust * variance / bias_correction / binomial_variance + (1 - trust) / clusters) as t2_over_size,
        -- Wilson's upper bound for the share of a group that no cluster saw.
        t * t / (clusters + t * t) as unseen
    from trusted
),

margins as (
    select
        *,
        greatest(
            (
                sqrt(t2_over_size * binomial_variance + t2_over_size * t2_over_size / 4)
                + t2_over_size * abs(share - 0.5)
            ) / (1 + t2_over_size),
            -- Every cluster has the same share, but those of another kind could have any.
            case when variance <= 1e-10 * scale then unseen * greatest(share, 1 - share) else 0 end
        ) as margin
    from sized
)

select
    run as run,
    "day" as "day",
    scheme as scheme,
    series as series,
    is_own as is_own,
    map_from_entries(list((group_key, margin)) filter (where measure = 'visibility')) as visibility,
    map_from_entries(list((group_key, margin)) filter (where measure = 'exposure')) as exposure,
    max(unseen) filter (where measure = 'visibility') as unseen_visibility,
    max(unseen) filter (where measure = 'exposure') as unseen_exposure
from margins
group by run, "day", scheme, series, is_own
