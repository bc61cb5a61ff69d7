"""Read what the page shows from the views."""

from collections.abc import Callable
from functools import cache, cached_property

import polars as pl

from geofair_db.errors import InputError
from geofair_db.report import lead
from geofair_db.report.gaps import Gaps
from geofair_db.report.lead import Aim, Row
from geofair_db.report.wording import Names
from geofair_db.store import audit, ndcg, reranks, runs, views
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.store import Store


class Facts:
    """The figures of one state of a store. Use it inside `store.reading()`."""

    def __init__(
        self,
        store: Store,
        frontier: Callable[..., pl.DataFrame],
        *,
        run: str | None,
        scheme: str | None,
        basis: str | None,
        per_segment: bool,
        allow_unlabelled: bool,
    ) -> None:
        if run is not None:
            runs.find(store, run)
        self.store, self.frontier, self.allow_unlabelled = store, frontier, allow_unlabelled
        self.has_segments = store.value(f"select exists (from {store.ns}.geofair_segments)")
        # Targets that name segments need no flag here: the page takes them per segment by itself.
        audit.check_request(store, scheme, basis, per_segment=per_segment or self.has_segments)
        self.runs = self.select(
            "runs.*, scored_by, schemes from {ns}.runs join {ns}.geofair_runs using (run) "
            "left join {ns}.geofair_reranks using (run_id) where runs.kind <> 'served' order by run_id"
        ).to_dicts()
        self.representation = self.select("* from {ns}.representation order by scheme, basis, group_name")
        self.names = Names(dict(store.rows(f"select country, name from {store.ns}.geofair_countries")))
        self.rules = dict(store.rows(f"select distinct scheme, coproductions from {store.ns}.geofair_groups"))
        self.has_ratings = self.representation.filter(basis="ratings")["representation"].count() > 0
        available = {(name, built_in): False for name in sorted(self.rules) for built_in in BUILT_IN_BASES}
        available |= audit.own_bases(store)
        chosen = lead.choose(
            self.runs,
            available,
            lambda name: reranks.policy_for(
                store, runs.find(store, name), {"scheme": scheme, "basis": basis}
            ),
            {name: row["ndcg"] or 0 for name, row in self.accuracy.items()},
            run=run,
            scheme=scheme,
            basis=basis,
            per_segment=per_segment,
        )
        self.run, self.repair, self.aim = chosen.run, chosen.repair, chosen.aim
        self._disparity = cache(self._read_disparity)
        self._too_few = cache(self._has_too_few_labels)

    def select(self, query: str, *parameters: object) -> pl.DataFrame:
        """Run a select whose text is ours, with `{ns}` for the namespace."""
        return self.store.frame("select " + query.format(ns=self.store.ns), list(parameters) or None)

    def view(self, name: str, *, before: bool, **equal: str) -> pl.DataFrame:
        """Return rows of a view or, with `before`, what it gives for the lists that repairs started from."""
        source = views.rebuilt(self.store, name, views.PLAIN_LISTS if before else {})
        where = " and ".join([f"{column} = ?" for column in equal] or ["true"])
        return self.store.frame(f"select * from {source} where {where}", list(equal.values()) or None)

    def gaps(self, run: Row, aim: Aim, *, before: bool = False) -> Gaps:
        """Return a run's gaps. With `before`, a repair gives those of the lists that it was made from."""
        name, before = run["run"], before and lead.is_repair(run)
        pooled = self._disparity(before).filter(run=name, scheme=aim.scheme)
        rows = self._disparity(before, name, aim.scheme) if aim.per_segment else pooled
        unknown_share = pooled["unknown_share"][0] if pooled.height else 0.0
        return Gaps(
            rows.filter(basis=aim.basis), unknown_share, self._too_few(name, aim.scheme, unknown_share)
        )

    @cached_property
    def before(self) -> Gaps:
        """The gaps of the lead's plain lists."""
        assert self.run
        return self.gaps(self.run, self.aim, before=True)

    @cached_property
    def after(self) -> Gaps | None:
        """The gaps of the lead, if it is a repair that can be measured."""
        return (self.repair and self.gaps(self.repair, self.aim)) or None

    @property
    def built_in_basis(self) -> str:
        """The basis for the parts of the page that compare with representation."""
        return "items" if self.aim.is_own else self.aim.basis

    @cached_property
    def rule(self) -> reranks.Rerank:
        """The options of the repair that leads."""
        assert self.repair
        made = reranks.read(self.store, runs.find(self.store, self.repair["run"]))
        assert made
        return made

    @cached_property
    def has_unlabelled(self) -> bool:
        """Whether the lead's shares leave out any slot, item or rating for want of a label."""
        ns, rated = self.store.ns, self.aim.basis == "ratings"
        source = f"{ns}.ratings where part = 'train'" if rated else f"{ns}.geofair_items where in_catalogue"
        labelled = f"select item_id from {ns}.item_groups where scheme = ? and group_name <> 'unknown'"
        return self.before.unknown_share > 0 or self.store.value(
            f"select exists (from {source} and item_id not in ({labelled}))", [self.aim.scheme]
        )

    @cached_property
    def accuracy(self) -> dict[str, Row]:
        """Each run's row of `effectiveness`, with a repair's change in NDCG. Empty without test ratings."""
        if not ndcg.has_test_ratings(self.store):
            return {}
        return {row["run"]: row for row in ndcg.effectiveness(self.store).to_dicts()}

    @cached_property
    def shortfalls(self) -> pl.DataFrame:
        """The targets that the repair that leads could not meet when it was made."""
        return self.select(
            "* from {ns}.rerank_outcomes where run = ? and status in ('out_of_reach', 'missed') "
            "order by min_share desc, segment, group_name",
            self.repair and self.repair["run"],
        )

    def _read_disparity(self, before: bool, run: str | None = None, scheme: str = "") -> pl.DataFrame:
        if run is None:
            return self.view("disparity", before=before).with_columns(segment=pl.lit(""))
        return self.view("disparity_by_segment", before=before, run=run, scheme=scheme)

    def _has_too_few_labels(self, run: str, scheme: str, unknown_share: float) -> bool:
        try:
            audit.check_labelled(
                self.store,
                runs.find(self.store, run),
                scheme,
                unknown_share,
                allow_unlabelled=self.allow_unlabelled,
            )
        except InputError:
            return True
        return False
