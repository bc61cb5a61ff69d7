"""Take one data set through the study. Each step is one transaction, and a finished step is not repeated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from geofair_db.database import Database, connect
from geofair_db.policies import audit
from geofair_db.recommenders.models import MODELS
from geofair_db.store import runs
from geofair_db.study import inputs, other_tools, publishing
from geofair_db.study.datasets import Dataset
from geofair_db.study.design import Design, Plan, PlannedRerank
from geofair_db.study.results import Figures
from geofair_db.text import printable

DATABASE = "study.duckdb"
REPORT = "report.html"


@dataclass
class Study:
    """The study of one data set with one seed, in a folder of its own. All seeds' tables go to `shared`.

    Each step opens the file anew, which hands back the memory in which DuckDB caches the last one's lists.
    """

    dataset: Dataset
    design: Design
    plan: Plan
    folder: Path
    shared: Path
    lists: Sequence[other_tools.ListsFile]
    say: Callable[[str], None]
    progress: bool = False
    fit_seconds: float = 0.0

    @property
    def path(self) -> Path:
        """The database file."""
        return self.folder / DATABASE

    @property
    def title(self) -> str:
        """How progress names it."""
        is_one_of_several = self.folder != self.shared
        return f"{self.dataset.title}, seed {self.design.seed}" if is_one_of_several else self.dataset.title

    def begin(self, *, restart: bool) -> None:
        """Load and split the data, or check that the study in the folder had the same inputs."""
        design = self.design
        described = inputs.describe(self.dataset, design)
        if self.path.exists():
            with connect(self.path) as db, db._store.reading():
                if not restart:
                    inputs.check(db, described, design)
                    self._check_schemes(db)
                    self.say(f"{self.title}: resuming {self.path}")
                    return
                inputs.recorded(db)  # This refuses to discard a database that is not a study's.
        self.say(f"{self.title}: loading and splitting")
        self.folder.mkdir(parents=True, exist_ok=True)
        # The old study goes only once the new one has loaded.
        with TemporaryDirectory(dir=self.folder, prefix=".geofair-") as scratch:
            with connect(Path(scratch) / DATABASE) as db, db._store.writing(create=True):
                said = self.dataset.load(db, self.design.coproductions)
                self._check_schemes(db)
                made = db.split(test_share=design.test_share, by=design.by, seed=design.seed, replace=True)
                inputs.record(db, described)
            self._discard(*other_tools.SPLIT_FILES, f"{DATABASE}.wal")
            (Path(scratch) / DATABASE).replace(self.path)
        self.say("\n".join([*said, str(made)]))

    def write_split(self) -> str:
        """Write the split for other tools, and say where."""
        with connect(self.path) as db:
            other_tools.write_split(db, self.folder)
        return f"{self.title}: {' and '.join(other_tools.SPLIT_FILES)} are in {self.folder}"

    def load_lists(self) -> None:
        """Load the other tools' lists that are new or have changed."""
        for lists in self.lists:
            with connect(self.path) as db:
                if said := lists.load(db, self.design.k):
                    self._discard()
                    self.say(f"{self.title}: {said}")

    def train(self, models: Sequence[str]) -> None:
        """Train the models that have no run yet."""
        design = self.design
        for model in self._missing(models):
            self.say(f"{self.title}: training {model}")
            with connect(self.path) as db:
                made = db.recommend(
                    model, depth=design.depth, k=design.k, seed=design.seed, progress=self.progress
                )
            self.fit_seconds += made.fit_seconds

    def forget_reranks(self) -> None:
        """Drop all re-ranked runs at once, so that an interruption cannot leave old ones among new."""
        with connect(self.path) as db, db._store.writing():
            for (run_id,) in db._store.rows("select run_id from geofair_runs where kind = 'reranked'"):
                runs.delete(db._store, run_id)
        self._discard()

    def rerank(self) -> None:
        """Make each model's re-ranks that are missing, or whose parent was replaced."""
        for model in self.models():
            wanted = {repair.run: repair for repair in self.plan.repairs(model)}
            if missing := self._missing(list(wanted)):
                self.say(f"{self.title}: re-ranking {printable(model)}")
            with connect(self.path) as db:
                for run in missing:
                    repair = wanted[run]
                    db.rerank(
                        model,
                        into=run,
                        scheme=repair.scheme,
                        basis=repair.basis,
                        passes=repair.passes,
                        replace=True,
                        **self.plan.options(db, model),
                    )

    def report(self, models: Sequence[str]) -> Figures:
        """Write the report, and return the figures of these models."""
        self.say(f"{self.title}: measuring, and writing the report")
        leading = PlannedRerank("bpr" if "bpr" in models else models[0], self.plan.lead, "items", "both")
        with connect(self.path) as db, db._store.reading():
            db.report(
                leading.run,
                out=self.folder / REPORT,
                title=f"{self.title}: geographic disparity in recommendations",
                note=self.dataset.note or None,
                allow_unlabelled=self.plan.allow_unlabelled,
                replace=True,
            )
            return Figures.read(db, models, self.plan, self.design.seed)

    def models(self) -> list[str]:
        """Return our trained models, and then the other tools' lists."""
        with connect(self.path) as db, db._store.reading():
            done = [run for (run,) in db._store.rows("select run from geofair_runs order by run")]
            recorded = inputs.recorded(db)
        ours = [name for name in MODELS if name in done]
        others = [run for run in done if f"the lists {run}" in recorded]
        return ours + others

    def _check_schemes(self, db: Database) -> None:
        for scheme in self.plan.schemes:
            audit.check_request(db._store, scheme, None, per_segment=False)

    def _missing(self, names: Sequence[str]) -> list[str]:
        """Return those of these runs that are not stored, or whose parent has been replaced."""
        with connect(self.path) as db, db._store.reading():
            done = {run for (run,) in db._store.rows("select run from runs where not parent_changed")}
        return [name for name in names if name not in done]

    def _discard(self, *names: str) -> None:
        """Delete these files of the seed's, and all results that rest on it."""
        own = [self.folder / name for name in (*names, REPORT)]
        for path in (*own, *(self.shared / name for name in publishing.FILES)):
            path.unlink(missing_ok=True)
