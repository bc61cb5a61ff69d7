"""Declare the keywords of the one call, and the kinds of input that it takes."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar

from numpy.typing import ArrayLike

from geofair_db.database import Database
from geofair_db.ingest import Column, Source
from geofair_db.ingest.candidates.ranking import ListOrder
from geofair_db.ingest.countries.aliases import Aliases
from geofair_db.ingest.request import ArrowSource
from geofair_db.policies.policy_options import PolicyOptions, RepairOptions
from geofair_db.rank_weights import RankWeights


class PandasFrame(Protocol):
    """Tells a pandas frame from the others, without importing pandas."""

    @property
    def iloc(self) -> Any: ...

    def itertuples(self) -> Any: ...


class Pairs(Protocol):
    """A mapping or a pandas Series, which stands for a table of two columns."""

    def items(self) -> Any: ...


class SparseMatrix(Protocol):
    """A SciPy sparse matrix or array."""

    def tocsr(self) -> Any: ...


Pandas = TypeVar("Pandas", bound=PandasFrame)
# Any source but a LazyFrame. Unless it is a pandas frame, its lists come back as a Polars DataFrame.
EagerSource: TypeAlias = str | os.PathLike[str] | ArrowSource
Labels: TypeAlias = Source | Pairs
Countries: TypeAlias = Labels | Database
Ratings: TypeAlias = Source | SparseMatrix | tuple[SparseMatrix, ArrayLike, ArrayLike]

Value = TypeVar("Value")
# One value, or a value for each of some tables, as in {"countries": ";"}.
ByTable: TypeAlias = Value | Mapping[str, Value] | None


class TableOptions(TypedDict, total=False):
    """The loaders' options, which say how to read the call's tables. tables.py hands them out."""

    user: ByTable[Column]
    item: ByTable[Column]
    score: ByTable[Column]
    rank: ByTable[Column]
    algorithm: ByTable[Column]
    country: ByTable[Column]
    group: ByTable[Column]
    share: ByTable[Column]
    min_share: ByTable[Column]
    max_share: ByTable[Column]
    segment: ByTable[Column]
    rating: ByTable[Column]
    timestamp: ByTable[Column]
    part_column: ByTable[Column]
    part: Literal["train", "test"] | None
    implicit_value: float | None
    min_relevant_rating: float | None
    coproductions: ByTable[str]
    label_separator: str | None
    aliases: Aliases | None
    allow_unrecognised: bool
    allow_empty_segments: bool
    table: ByTable[str]
    query: ByTable[str]
    separator: ByTable[str]
    item_separator: ByTable[str]
    quote: ByTable[str]
    header: ByTable[bool]
    skip: ByTable[int]
    encoding: ByTable[str]
    decimal: ByTable[str]
    date_format: ByTable[str]
    sheet: ByTable[str | int]


class InputOptions(TableOptions, total=False):
    """What every call takes beside its candidates and labels."""

    order: ListOrder | None
    user_ids: ArrayLike | None
    segments: Labels | None
    ratings: Ratings | None
    rank_weights: RankWeights | None
    traffic: Labels | None
    min_score: float | None
    allow_unlabelled: bool
    allow_mismatch: bool


class _Measured(TypedDict, total=False):
    scheme: str | Sequence[str] | None
    basis: str | None
    k: int | None
    per_segment: bool | None


class MeasureKeywords(_Measured, InputOptions, total=False):
    """The keywords of `measure`."""


class RerankKeywords(RepairOptions, InputOptions, total=False):
    """The keywords of `rerank`."""

    certify: bool
    strict: bool


class RepairKeywords(RerankKeywords, total=False):
    """The keywords of `repair`."""

    allow_seen: bool


class FrontierKeywords(PolicyOptions, InputOptions, total=False):
    """The keywords of `frontier`."""

    steps: int | None
    allow_seen: bool
