"""Settle how a stored batch joins its log: it is skipped, added, merged, refused, or replaces some days."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, TypeAlias

from geofair_db.errors import InputError
from geofair_db.ingest.logs import overlaps, replacing, time_steps
from geofair_db.ingest.logs.overlaps import Overlap
from geofair_db.ingest.logs.slices import Comparison
from geofair_db.store import logs
from geofair_db.store.logs import Log
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

OverlapRule: TypeAlias = Literal["merge", "keep", "replace"]


@dataclass(frozen=True, kw_only=True)
class Joined:
    """What became of a batch."""

    skipped: bool = False
    # Its impressions that were found to be held already.
    merged: int = 0
    # The days on which rows of earlier batches were changed or removed.
    rewritten_days: set[date] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NewBatch:
    """A batch whose rows are stored, but not yet counted in. `files` has a label for each of its parts."""

    store: Store
    run: str
    log: Log
    batch_no: int
    files: Sequence[str]
    # If a query read several files as one part, the rows that more than one of them holds.
    rows_shared_before_query: int

    def join(self, rule: OverlapRule | None, confirmed_days: set[date]) -> Joined:
        """Apply the user's rule for overlaps. Equal rows can be honest repeats, so there is no default."""
        if self.rows_shared_before_query and (rule == "merge" or self._has_exact_times()):
            raise InputError(
                f"More than one file holds {counted(self.rows_shared_before_query, 'row')} of this source, "
                "and a query reads the files as one, so those would count twice. If the exports overlap, "
                "load them one by one with --append --overlap merge. If all rows count, or if the query "
                "drops the repeats, pass --overlap keep."
            )
        if rule == "replace":
            return self._replace(confirmed_days)
        if overlaps.is_repeat(self.store, self.log, self.batch_no):
            return self._skip()
        if rule == "merge":
            return self._merge()
        if rule is None:
            self._refuse_overlap()
        return Joined()

    def _has_exact_times(self) -> bool:
        """Files that have only dates rightly hold equal rows."""
        steps = time_steps.of_parts(self.store, self.log, [self.batch_no])
        return bool((steps.filter(batch_no=self.batch_no)["step"] < time_steps.DAY).any())

    def _skip(self) -> Joined:
        logs.remove_batch(self.store, self.log, self.batch_no)
        return Joined(skipped=True, notes=["Skipped, since an earlier batch has exactly these rows."])

    def _refuse_overlap(self) -> None:
        overlap = self._overlap(with_stored=True, merge=False)
        if overlap.with_log or overlap.among_files:
            raise self._refusal(overlap)

    def _merge(self) -> Joined:
        overlap = self._overlap(with_stored=True, merge=True)
        if overlap.obstacle:
            raise self._refusal(overlap)
        notes = []
        if overlap.with_log:
            notes.append(f"Left out, as already in the log: {overlap.with_log}.")
        if overlap.among_files:
            notes.append(f"Left out, as already in another file: {overlap.among_files}.")
        merged = overlap.with_log.impressions + overlap.among_files.impressions
        return Joined(merged=merged, rewritten_days=overlap.rewritten_days, notes=notes)

    def _replace(self, confirmed_days: set[date]) -> Joined:
        replacement = replacing.plan(self.store, self.log, self.batch_no)
        if replacement.keeps_size and overlaps.is_repeat(self.store, self.log, self.batch_no):
            return self._skip()
        overlap = self._overlap(with_stored=False, merge=False)
        if overlap.among_files:
            raise InputError(
                f"{self._shared_by_files(overlap)} If the files overlap, load one of them with "
                "--overlap replace, and the others with --overlap merge. "
                "If all rows count, join the files into one."
            )
        replacing.refuse_unconfirmed(replacement, confirmed_days)
        logs.delete_summarised(self.store, self.log, replacement.stored)
        notes = [str(day) for day in replacement.days]
        absent = confirmed_days - {day.day for day in replacement.days}
        notes += [f"{day} stays as it is, since the source has no row of it." for day in sorted(absent)]
        return Joined(rewritten_days=set(replacement.stored["day"]), notes=notes)

    def _overlap(self, *, with_stored: bool, merge: bool) -> Overlap:
        comparison = Comparison(
            self.log,
            self.batch_no,
            has_several_files=len(self.files) > 1,
            with_stored=with_stored,
            among_dated_files=merge,
        )
        return overlaps.find(self.store, comparison, merge=merge)

    def _refusal(self, overlap: Overlap) -> InputError:
        if overlap.with_log:
            sentences = [f"Log {quoted(self.run)} already holds {overlap.with_log}."]
        else:
            sentences = [self._shared_by_files(overlap)]
        if overlap.obstacle:
            sentences.append(f"They cannot be merged, since {overlap.obstacle}.")
        else:
            sentences.append(
                "If the exports overlap, or the file has grown, pass --overlap merge to count those once."
            )
        if overlap.with_log:
            sentences.append("If the source has those days in full, pass --overlap replace.")
        sentences.append("If they are other impressions that look the same, pass --overlap keep.")
        return InputError(" ".join(sentences))

    def _shared_by_files(self, overlap: Overlap) -> str:
        first, second = (self.files[part_no - 1] for part_no in overlap.example_files or ())
        return f"More than one file holds {overlap.among_files} (first: {first} and {second})."
