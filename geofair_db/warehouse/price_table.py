"""All that changes from one fit to the next, as rows, and the step that checks them against a query."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from geofair_db.limits import LOWEST_SCORE
from geofair_db.policies import reranks
from geofair_db.solver import ties
from geofair_db.solver.pool import PRICE_STEP
from geofair_db.store import labels, runs
from geofair_db.store.labels import UNASSIGNED, UNKNOWN
from geofair_db.store.store import Store
from geofair_db.warehouse import labelling
from geofair_db.warehouse.facts import TEXTS, Facts, of_kind
from geofair_db.warehouse.rule import Rule, text_hash

TIES, PRICES = ("tie_width", "tie_slope"), ("admit_price", "position_price")
# The fields of a `Rule` that differ by fit, and those that only another policy changes.
OF_FIT = ("min_score", "price_step", "lowest", "highest", "widest_tie", "deepest")
OF_POLICY = ("k", "protect_top", "newcomers", "heaps", "unknown_key")
# Every query sifts the candidates by one of these, so they carry the check of the table. Spark plans a
# setting anew wherever it is read, and the others stay cheap.
_CHECKED = ("highest", "deepest")
# The first thing that a query must offer. Raise it when a row changes its meaning.
LAYOUT = "layout 1"


@dataclass(frozen=True)
class Fit:
    """A re-ranked run, the rule that applies its prices, and the rows that `export --prices` writes."""

    run: runs.Run
    stored: reranks.Rerank
    rule: Rule
    rows: pl.DataFrame

    @classmethod
    def read(cls, store: Store, run: str, *, catalogue: bool = False) -> Self:
        """Read a run. Items of the catalogue need no row if the query has a `catalogue` of its own."""
        made, stored, outcomes = reranks.find(store, run)
        policy, step = stored.policy, stored.price_step
        overlapping = {scheme for scheme, rule in labels.rules(store).items() if rule == "whole"}
        rule = Rule.of(
            policy,
            by_rank=stored.scored_by == "rank",
            input_order=stored.parent_ranked_by == "input",
            numeric_items=stored.numeric_items,
            min_score=made.min_score,
            price_step=step,
            unknown_key=int(len(policy.schemes) * ties.group_keys([UNKNOWN])[0] % ties.MODULUS),
        ).within(
            *_price_range(outcomes, step, overlapping),
            widest_tie=max(outcomes["tie_width"] + outcomes["tie_slope"]),
            sloped=max(outcomes["tie_slope"]) > 0,
            scale=step / PRICE_STEP,
        )
        # The prices belong to the groups of their day, whichever countries those have now.
        labelled = labelling.label_rows(store, policy.schemes, stored.countries, catalogue=catalogue)
        settings = {name: getattr(rule, name) for name in OF_FIT + OF_POLICY} | {
            "min_score": LOWEST_SCORE if made.min_score is None else made.min_score,
            "newcomers": policy.constraints.newcomers,
        }
        rows = [
            of_kind("needs", ["name"], [(name,) for name in _needs(store, stored, rule, labelled)]),
            of_kind("setting", ["name", "number"], settings.items()),
            labelled,
            _price_rows(outcomes),
        ]
        texts = pl.concat(rows).select(pl.concat_str(pl.lit(run), *TEXTS, ignore_nulls=True)).to_series()
        rows.insert(0, of_kind("checksum", ["number"], [(ties.text_hashes(texts).sum(),)]))
        return cls(made, stored, rule, pl.concat(rows).select(pl.lit(run).alias("run"), pl.all()))


def _needs(store: Store, stored: reranks.Rerank, rule: Rule, labelled: pl.DataFrame) -> list[str]:
    """Return all that decides the text of the query. The macro for dbt reads the numbers from the rows."""
    policy, schemes = stored.policy, labelled.filter(pl.col("kind").str.ends_with("_scheme"))
    options = {
        "ties_by": "input" if rule.input_order else "number" if rule.numeric_items else "text",
        "scored_by": stored.scored_by,
        "passes": policy.passes,
        "loss": policy.loss,
        "per_segment": str(policy.per_segment).lower(),
    }
    needs = [f"{name}={value}" for name, value in options.items()]
    needs += ["the column score"] * rule.reads_scores + ["the table of countries"] * labelling.has_countries(
        store
    )
    for kind, table in (("country_scheme", "countries"), ("item_scheme", "groups")):
        rules = schemes.filter(kind=kind)["name"]
        needs += [f"schemes of {table}"] * (len(rules) > 0) + [f"the position of {table}"] * (
            "first" in rules
        )
    fixed = {name: getattr(policy, name) for name in ("k", "protect_top", "max_changes", "scheme")}
    fixed["coproductions"] = ",".join(
        f"{kind}:{rule}" for kind, rule in schemes.select("kind", "name").rows()
    )
    return [LAYOUT, *needs, *(f"policy: {name}={value}" for name, value in fixed.items())]


def _price_range(prices: pl.DataFrame, price_step: float, overlapping: set[str]) -> tuple[float, float]:
    """Return bounds on any item's admit price: a sum over schemes, and over groups that overlap."""
    low, high = pl.col("admit_price").clip(upper_bound=0), pl.col("admit_price").clip(lower_bound=0)
    summed = pl.when(pl.col("scheme").first().is_in(list(overlapping)))
    ends = prices.group_by("segment", "scheme").agg(
        low=summed.then(low.sum()).otherwise(low.min()),
        high=summed.then(high.sum()).otherwise(high.max()),
        groups=pl.len(),
    )
    ends = ends.drop("scheme").group_by("segment").sum()
    # Each group's part of a price is rounded down by up to a step.
    room = max(ends["groups"]) * price_step
    return min(ends["low"]) * (1 + 1e-9) - room, max(ends["high"]) * (1 + 1e-9) + room


def _price_rows(prices: pl.DataFrame) -> pl.DataFrame:
    """Number the segments, with 0 for users without one. A segment has the prices of unlabelled items."""
    segments = prices.filter(group_name=UNKNOWN).group_by("segment").agg(pl.max(*TIES), pl.sum(*PRICES))
    named = pl.col("segment").fill_null(UNASSIGNED) != UNASSIGNED
    segments = segments.sort("segment").with_columns(number=named.cum_sum() * named)
    groups = prices.filter(pl.any_horizontal(pl.col(PRICES) != 0)).select(
        "segment", "scheme", "group_name", *PRICES
    )
    groups = groups.join(segments.select("segment", "number"), on="segment", nulls_equal=True)
    return pl.concat(
        of_kind(kind, rows.columns, rows.rows())
        for kind, rows in (("segment", segments), ("group", groups.sort("number", "scheme", "group_name")))
    )


def from_table(rule: Rule, numbers: Iterable[str] = OF_FIT) -> Rule:
    """Return the rule with these numbers read from geofair_fit, and ready for any term for ties."""
    read: dict[str, Any] = {
        name: setting(name) for name in numbers if name != "min_score" or rule.reads_scores
    }
    return replace(rule, **read, sloped=True)


def setting(name: str) -> str:
    """Return a column of geofair_fit as a value."""
    return f"(select {name} from geofair_fit)"


def fit_step(facts: Facts, suits: str, numbers: Iterable[str] = OF_FIT) -> str:
    """Return geofair_fit: one row of settings. It stops the query unless each `name` of a need `suits`."""
    d, whole = facts.dialect, ("deepest", *OF_POLICY)

    def one(where: str) -> str:
        return f"max(case when {where} then cast(number as {d.double}) end)"

    # The sum also tells if a name was read as something else, as happens to the segments 007 and NO.
    texts = ", ".join(f"cast({name} as {d.text})" for name in ("run", *TEXTS))
    hashed = text_hash(d, f"concat_ws('', {texts})")
    settings = {name: one(f"kind = 'setting' and name = '{name}'") for name in numbers}
    # Candidates must get past an empty table to meet its check. Spark would drop them at once for any null.
    for name in settings.keys() & OF_FIT:
        settings[name] = f"coalesce({settings[name]}, {d.number(LOWEST_SCORE if name == 'min_score' else 1)})"
    gathered = "".join(f"        {value} as {name},\n" for name, value in settings.items())
    failure = d.stop("'the table of prices ' || fault", d.double)
    checked = f"case when fault is null then {{}} else {failure} end"
    columns = ",\n".join(
        f"    cast({checked.format(name) if name in _CHECKED else name} as "
        f"{'bigint' if name in whole else d.double}) as {name}"
        for name in numbers
    )
    return f"""select\n{columns}
from (
    select
{gathered}        case
            when sum(case when kind <> 'checksum' then {hashed} end) = {one("kind = 'checksum'")}
                then 'needs ' || min(case when kind = 'needs' and not ({suits}) then name end)
                || ', and this query was written for other prices'
            else 'does not hold exactly the rows of one export'
        end as fault
    from {facts.table}
) as fit"""
