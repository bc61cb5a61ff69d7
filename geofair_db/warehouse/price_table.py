"""Read all that a fit decided, as the rows that `export --prices` writes. stored_rows.py describes them."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from geofair_db.limits import LOWEST_SCORE
from geofair_db.policies import reranks
from geofair_db.solver import ties
from geofair_db.solver.pool import PRICE_STEP
from geofair_db.store import labels
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.unlabelled import UNKNOWN
from geofair_db.warehouse import labelling
from geofair_db.warehouse.specs import RerankSpec
from geofair_db.warehouse.stored_rows import FIT_SETTINGS, LAYOUT, TEXT_COLUMNS, ZERO_RULE, rows_of_kind

_PRICES = ("admit_price", "position_price")
# Bounds on the prices are widened by this factor, to cover the rounding of an engine's sums.
_ROUNDING_ROOM = 1 + 1e-9


@dataclass(frozen=True)
class PriceTable:
    """A run's re-ranking, the spec that applies its prices, and the rows of its table."""

    rerank: reranks.RerankRecord
    spec: RerankSpec
    rows: pl.DataFrame

    @classmethod
    def read(cls, store: Store, run: str, *, catalogue: bool = False) -> Self:
        """Read a run. Items of the catalogue need no row if the query has a `catalogue` of its own."""
        made, rerank, outcomes = reranks.find(store, run)
        policy = rerank.policy
        unknown_key = len(policy.schemes) * ties.group_keys([UNKNOWN])[0] % ties.MODULUS
        spec = RerankSpec.of(
            policy,
            by_rank=rerank.scored_by == "rank",
            input_order=rerank.parent_ranked_by == "input",
            numeric_items=rerank.numeric_items,
            min_score=made.min_score,
            holds_zeros=rerank.holds_zeros,
            price_step=rerank.price_step,
            unknown_key=int(unknown_key),
            users=made.users,
        )
        lowest, highest = _admit_price_bounds(store, outcomes, rerank.price_step)
        spec = spec.with_bounds(
            lowest,
            highest,
            widest_tie=max(outcomes["tie_width"] + outcomes["tie_slope"]),
            tie_falls_with_rank=max(outcomes["tie_slope"]) > 0,
            scale=rerank.price_step / PRICE_STEP,
        )
        # The prices belong to the groups of their day, whichever countries those have now.
        label_rows = labelling.label_rows(store, policy.schemes, rerank.countries, catalogue=catalogue)
        needs = _needs(store, rerank, spec, label_rows)
        rows = pl.concat(
            [
                rows_of_kind("needs", ["name"], [(name,) for name in needs]),
                rows_of_kind("setting", ["name", "number"], _settings(rerank, spec).items()),
                label_rows,
                _price_rows(outcomes),
            ]
        )
        rows = pl.concat([_checksum_row(run, rows), rows])
        return cls(rerank, spec, rows.select(pl.lit(run).alias("run"), pl.all()))


def _settings(rerank: reranks.RerankRecord, spec: RerankSpec) -> dict[str, object]:
    settings = {name: getattr(spec, name) for name in FIT_SETTINGS}
    if spec.min_score is None:
        settings["min_score"] = LOWEST_SCORE
    return settings | {
        "holds_zeros": int(rerank.holds_zeros),
        "k": spec.k,
        "protect_top": spec.protect_top,
        "newcomers": rerank.policy.constraints.newcomers,
        "heaps": spec.buckets,
        "unknown_key": spec.unknown_key,
    }


def _needs(
    store: Store, rerank: reranks.RerankRecord, spec: RerankSpec, label_rows: pl.DataFrame
) -> list[str]:
    """Return all that decides the text of the query. A query stops at a need that it was not written for."""
    policy = rerank.policy
    needs = [
        LAYOUT,
        f"ties_by={rerank.ties_by}",
        f"scored_by={rerank.scored_by}",
        f"passes={policy.passes}",
        f"loss={policy.loss}",
        f"per_segment={str(policy.per_segment).lower()}",
    ]
    if spec.reads_scores:
        needs.append("the column score")
    # An older query still gives the lists of a run that had no zeros to hold.
    if rerank.holds_zeros and rerank.has_zeros:
        needs.append(ZERO_RULE)
    if labelling.has_countries(store):
        needs.append("the table of countries")

    schemes = label_rows.filter(pl.col("kind").str.ends_with("_scheme"))
    for kind, table in (("country_scheme", "countries"), ("item_scheme", "groups")):
        rules = schemes.filter(kind=kind)["name"].to_list()
        if rules:
            needs.append(f"schemes of {table}")
        if "first" in rules:
            needs.append(f"the position of {table}")

    # The macro for dbt reads these from the rows, and so serves any.
    for name in ("k", "protect_top", "max_changes", "scheme"):
        needs.append(f"policy: {name}={getattr(policy, name)}")
    coproductions = ",".join(f"{kind}:{rule}" for kind, rule in schemes.select("kind", "name").rows())
    return [*needs, f"policy: coproductions={coproductions}"]


def _admit_price_bounds(store: Store, outcomes: pl.DataFrame, price_step: float) -> tuple[float, float]:
    """Return bounds on any item's admit price, which is a sum over schemes, and over groups that overlap."""
    overlapping = [scheme for scheme, rule in labels.rules(store).items() if rule == "whole"]
    overlaps = pl.col("scheme").first().is_in(overlapping)
    below_zero = pl.col("admit_price").clip(upper_bound=0)
    above_zero = pl.col("admit_price").clip(lower_bound=0)
    by_scheme = outcomes.group_by("segment", "scheme").agg(
        low=pl.when(overlaps).then(below_zero.sum()).otherwise(below_zero.min()),
        high=pl.when(overlaps).then(above_zero.sum()).otherwise(above_zero.max()),
        groups=pl.len(),
    )
    by_segment = by_scheme.drop("scheme").group_by("segment").sum()
    # Each group's part of a price is rounded down by up to a step.
    room = max(by_segment["groups"]) * price_step
    return min(by_segment["low"]) * _ROUNDING_ROOM - room, max(by_segment["high"]) * _ROUNDING_ROOM + room


def _price_rows(outcomes: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of the kinds `segment` and `group`. Users without a segment have the number 0."""
    unlabelled = outcomes.filter(group_name=UNKNOWN)
    segments = unlabelled.group_by("segment").agg(pl.max("tie_width", "tie_slope"), pl.sum(*_PRICES))
    is_named = pl.col("segment").fill_null(UNASSIGNED) != UNASSIGNED
    segments = segments.sort("segment").with_columns(
        number=pl.when(is_named).then(is_named.cum_sum()).otherwise(0)
    )
    groups = (
        outcomes.filter(pl.any_horizontal(pl.col(_PRICES) != 0))
        .select("segment", "scheme", "group_name", *_PRICES)
        .join(segments.select("segment", "number"), on="segment", nulls_equal=True)
        .sort("number", "scheme", "group_name")
    )
    return pl.concat(
        [
            rows_of_kind("segment", segments.columns, segments.rows()),
            rows_of_kind("group", groups.columns, groups.rows()),
        ]
    )


def _checksum_row(run: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the row by which sql/warehouse/price_table.sql.j2 tells that a table is one whole export."""
    texts = rows.select(pl.concat_str(pl.lit(run), *TEXT_COLUMNS, ignore_nulls=True)).to_series()
    return rows_of_kind("checksum", ["number"], [(ties.text_hashes(texts).sum(),)])
