"""Write the results as Markdown, and say for each case whether the goal holds.

The goal: our time is at most half of the fastest peer's, our gaps are smaller than every peer's, and no peer
that meets both targets loses less score.
"""

from collections.abc import Sequence

from benchmarks.peers.contest import Case, Row
from benchmarks.peers.method import Swaps

MOST_TIME = 0.5
MET = 0.0001  # A peer meets the targets with gaps this small, or as small as ours.
HEADER = (
    "| Method | Visibility gap | Exposure gap | Score loss | NDCG@10 | Change | Seconds | Ours / this "
    "| Peak MB | Settings |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|---|"
)
SUMMARY = (
    "| Case | Goal | Our time / the fastest peer's | Our time / the fastest library's "
    "| Our gaps | Our loss |\n|---|---|---|---|---|---|"
)
KEY = (
    "A gap is the largest over the groups. Gaps are level if they differ by no more than one slot. A peer\n"
    f"meets the targets if both its gaps are at most {MET:g}, or level with ours."
)


def markdown(cases: Sequence[Case]) -> str:
    """Return the verdicts, then a table for each case."""
    parts = ["\n".join([SUMMARY, *(_cells(case.title, *verdict(case)) for case in cases)]), KEY]
    for case in cases:
        rows = (_line(row, case) for row in (case.plain, case.ours, case.stored, *case.peers) if row)
        parts.append(f"**{case.title}** ({case.users:,} users, {case.candidates:,} candidates)")
        parts.append("\n".join([HEADER, *rows]))
    return "\n\n".join(parts) + "\n"


def verdict(case: Case) -> tuple[str, ...]:
    """Return whether the goal holds, and how its three parts stand."""
    ours, peers = case.ours.scores, [(row, row.scores) for row in case.peers if row.scores]
    if not (ours and peers):
        return "no peer ran", "", "", "", ""
    ratios = sorted(((case.ours.seconds / row.seconds, row.title) for row, _ in peers), reverse=True)
    libraries = [f"{ratio:.2f}, {title}" for ratio, title in ratios if title != Swaps.title]
    ratio, fastest = ratios[0]

    # Lists cannot come nearer than one slot allows, so a difference below that is none.
    slot = 1 / case.slots
    nearer = [row.title for row, scores in peers if scores.gap < ours.gap - slot]
    level = [row.title for row, scores in peers if abs(scores.gap - ours.gap) <= slot]
    gaps = _naming("larger than", nearer) or _naming("level with", level) or "smallest"

    meeting = [(row, scores) for row, scores in peers if scores.gap <= max(MET, ours.gap + slot)]
    cheaper = [
        f"{row.title} (by {100 * (1 - scores.loss / ours.loss):.2g}% of ours)"
        for row, scores in meeting
        if scores.loss < ours.loss * (1 - 1e-9)
    ]
    loss = _naming("more than", cheaper) or _naming("no more than", [row.title for row, _ in meeting])
    missed = [part for part, so in (("time", ratio > MOST_TIME), ("gaps", nearer), ("loss", cheaper)) if so]
    return (
        _naming("missed on", missed) or ("holds, with level gaps" if level else "holds"),
        f"{ratio:.2f}, {fastest}",
        libraries[0] if libraries else "",
        gaps,
        loss or "no peer meets both targets",
    )


def _naming(words: str, names: Sequence[str]) -> str:
    return f"{words} {', '.join(names)}" if names else ""


def _line(row: Row, case: Case) -> str:
    if not (scores := row.scores):
        return _cells(row.title, *[""] * 8, row.note)
    gaps = f"{scores.visibility_gap:.5f}", f"{scores.exposure_gap:.5f}"
    if row is case.plain:
        return _cells(row.title, *gaps, "", f"{scores.ndcg:.4f}", *[""] * 5)
    capped = f"; capped: run on {row.sampled:,} users, and the time scaled up" if row.sampled else ""
    return _cells(
        row.title,
        *gaps,
        f"{scores.loss:.4%}",
        f"{scores.ndcg:.4f}",
        f"{scores.ndcg_change:+.1%}",
        f"{row.seconds:.3g}",
        "" if row is case.ours else f"{case.ours.seconds / row.seconds:.3f}",
        f"{row.peak_bytes / 1e6:.0f}",
        row.note + capped,
    )


def _cells(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|").replace("*", r"\*") for cell in cells) + " |"
