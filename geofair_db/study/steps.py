"""Take one data set through the study. Each step is one transaction, and a finished step is not repeated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from geofair_db.database import connect
from geofair_db.recommenders.models import MODELS
from geofair_db.store import runs
from geofair_db.study import inputs, results, tables
from geofair_db.study.datasets import Dataset
from geofair_db.study.design import Design, Repair, repairs

DATABASE = "study.duckdb"
RESULTS = ("representation.csv", "results.csv", "tables.md", "report.html")


@dataclass
class Study:
    """The study of one data set, in a folder of its own.

    Each step opens the file anew, which hands back the memory in which DuckDB caches the last one's lists.
    """

    dataset: Dataset
    design: Design
    folder: Path
    say: Callable[[str], None]
    progress: bool = False
    fit_seconds: float = 0.0

    @property
    def path(self) -> Path:
        """The database file."""
        return self.folder / DATABASE

    def begin(self, *, restart: bool) -> None:
        """Load and split the data, or check that the study in the folder had the same inputs."""
        facts = inputs.describe(self.dataset, self.design)
        if self.path.exists():
            with connect(self.path) as db, db.reading():
                if not restart:
                    inputs.check(db, facts, self.design)
                    self.say(f"{self.dataset.title}: resuming {self.path}")
                    return
                inputs.recorded(db)
        self.say(f"{self.dataset.title}: loading and splitting")
        self.folder.mkdir(parents=True, exist_ok=True)
        # The old study goes only once the new one has loaded.
        with TemporaryDirectory(dir=self.folder, prefix=".geofair-") as scratch:
            with connect(Path(scratch) / DATABASE) as db, db.writing(create=True):
                said = self.dataset.load(db, self.design.coproductions)
                said.append(
                    db.split(test_share=self.design.test_share, by=self.design.by, seed=self.design.seed)
                )
                inputs.record(db, facts)
            self._discard(*RESULTS, f"{DATABASE}.wal")
            (Path(scratch) / DATABASE).replace(self.path)
        self.say("\n".join(map(str, said)))

    def train(self, models: Sequence[str]) -> None:
        """Train the models that have no run yet."""
        design = self.design
        for model in self._missing(models):
            self.say(f"{self.dataset.title}: training {model}")
            with connect(self.path) as db:
                made = db.recommend(
                    model, depth=design.depth, k=design.k, seed=design.seed, progress=self.progress
                )
            self.fit_seconds += made.fit_seconds

    def forget_reranks(self) -> None:
        """Drop all re-ranked runs at once, so that an interruption cannot leave old ones among new."""
        with connect(self.path) as db, db.writing():
            for (run_id,) in db.rows("select run_id from geofair_runs where kind = 'reranked'"):
                runs.delete(db, run_id)
        self._discard(*RESULTS)

    def rerank(self) -> None:
        """Make each trained model's re-ranks that are missing, or whose parent was replaced."""
        for model in self._trained():
            wanted = {repair.run: repair for repair in repairs(model)}
            if missing := self._missing(list(wanted)):
                self.say(f"{self.dataset.title}: re-ranking {model}")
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
                    )

    def publish(self) -> str:
        """Write the tables and the report, and return a summary."""
        self.say(f"{self.dataset.title}: writing the tables and the report")
        trained = self._trained()
        leading = Repair("bpr" if "bpr" in trained else trained[0], "majority", "items", "both")
        with connect(self.path) as db, db.reading():
            figures = results.results(db)
            tables.write(self.folder, self.dataset, self.design, results.representation(db), figures)
            db.report(
                leading.run,
                out=self.folder / "report.html",
                title=f"{self.dataset.title}: geographic disparity in recommendations",
                note=self.dataset.note or None,
                replace=True,
            )
        return f"{self.dataset.title}: {', '.join(RESULTS)} are in {self.folder}\n{tables.verdict(figures)}"

    def _trained(self) -> list[str]:
        missing = self._missing(list(MODELS))
        return [model for model in MODELS if model not in missing]

    def _missing(self, names: Sequence[str]) -> list[str]:
        with connect(self.path) as db, db.reading():
            done = {run for (run,) in db.rows("select run from runs where not parent_changed")}
        return [name for name in names if name not in done]

    def _discard(self, *names: str) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
