"""What a reader should know before relying on the verdict."""

from collections.abc import Iterator

from geofair_db.policies import audit
from geofair_db.report.report_data import ReportData
from geofair_db.report.rules import Row, side
from geofair_db.report.wording import BASES, STANDINGS, listed, name, percent
from geofair_db.reranking.concentration import CONCENTRATED, TOP_ITEMS
from geofair_db.text import counted

MOST_NAMES = 5
# Above this share of the slots, items without a label get a caution.
NOTABLE_UNLABELLED = 0.05
# The columns of `runs` that say what has changed since a repair was made.
CHANGES = {
    "parent_changed": "the lists that it was made from",
    "labels_changed": "the labels",
    "targets_changed": "the targets",
}


def cautions(data: ReportData, rules: list[Row], cost: Row | None, other_basis: Row | None) -> Iterator[str]:
    if not data.run_row:
        return
    yield from _about_the_repair(data)
    if data.lacks_candidates:
        yield (
            f"The recommender offered no more than each user's top {data.run.k}, "
            "so no repair can add a slot. Load longer lists to learn what a repair would cost."
        )
    if cost:
        yield from _about_a_dry_run(data, cost)
        yield from _few_titles(data, cost.get("boosted", []))
    if data.titles is not None and not (data.repair and data.repair.lists_changed):
        yield "The titles that gained and lost are named only on the page of a repair that changed a list."
    if other_basis and not other_basis["agrees"]:
        yield _bases_disagree(data, other_basis)
    unlabelled = data.unlabelled(data.run.run, data.policy.schemes)
    if unlabelled > NOTABLE_UNLABELLED and any(rule["measured"] for rule in rules):
        yield (
            f"{percent(unlabelled)} of the slots hold an item with no label. "
            "Labelling those items could move every figure here."
        )
    yield from _not_judged(data)


def _about_the_repair(data: ReportData) -> Iterator[str]:
    if not data.repair:
        return
    changed = [what for column, what in CHANGES.items() if data.run_row[column]]
    if changed:
        yield (
            f"{name(data.run.run)} is out of date: {listed(changed)} have changed since. "
            "It is judged here by today's labels and targets."
        )
    made = data.repair.policy
    judged = data.policy
    if (made.schemes, made.basis, made.per_segment) != (judged.schemes, judged.basis, judged.per_segment):
        users = "per segment" if made.per_segment else "over all users"
        yield (
            f"The repair was made for other rules: {listed(map(name, made.schemes))} "
            f"against {name(made.basis)}, {users}."
        )
    if not judged.both_passes:
        yield "The repair aimed at the slots alone, and left exposure as it fell."
    if "make_up" in data.options:
        yield (
            f"These lists make up for the log {name(data.options['make_up'])}, so they may go past the "
            "policy's limits on purpose. The log is what to judge."
        )


def _about_a_dry_run(data: ReportData, cost: Row) -> Iterator[str]:
    if "refused" in cost:
        yield f"A repair could not be priced. {cost['refused']}"
    if unmet := cost.get("unmet"):
        named = "; ".join(data.names.rule(rule) for rule in unmet[:MOST_NAMES])
        more = " and more" if len(unmet) > MOST_NAMES else ""
        yield f"A repair would still miss {counted(len(unmet), 'rule')}: {named}{more}."


def _few_titles(data: ReportData, boosted: list[Row]) -> Iterator[str]:
    """Point out the groups whose slots go to a few items. `boosted` starts with the largest gain."""
    concentrated = [group for group in boosted if group["concentration"] >= CONCENTRATED]
    if not concentrated:
        return
    group, *others = concentrated
    count = min(group["items_shown"], TOP_ITEMS)
    share = percent(group["concentration"])
    if count == TOP_ITEMS and group["concentration_before"] is not None:
        share += f" (was {percent(group['concentration_before'])})"
    title = (data.titles or {}).get(str(group["top_item_id"]))
    sentences = [
        "A few titles fill a quota." if data.repair else "After a repair, a few titles would fill a quota.",
        f"Of the slots for {data.names.items(group | {'segment': None})}, {share} go to "
        f"{counted(count, 'title')}, and {name(title) if title else 'the most shown'} is in "
        f"{percent(group['top_item_reach'])} of the lists.",
    ]
    if others:
        sentences.append(f"A few also fill those of {listed(map(data.names.group, others), MOST_NAMES)}.")
    yield " ".join(sentences)


def _bases_disagree(data: ReportData, rule: Row) -> str:
    """Say how the main rule stands on the other built-in basis."""
    in_slots = STANDINGS[side(rule, "visibility")]
    in_exposure = STANDINGS[side(rule, "exposure")]
    standing = in_slots if in_slots == in_exposure else f"{in_slots} in slots but {in_exposure} in exposure"
    standing = f"were {standing} before the repair" if data.repair else f"are {standing}"
    return (
        "The choice of target matters. "
        f"Against their {percent(rule['min_share'])} of {BASES[rule['basis']]}, "
        f"{data.names.items(rule)} {standing}."
    )


def _not_judged(data: ReportData) -> Iterator[str]:
    """Name the lists, logs and policies in the file that a reader might take the verdict to be about."""
    if not data.run_was_named and not data.is_log:
        later = [run for run in reversed(data.runs) if run["run_id"] > data.run.run_id]
        newer = [run["run"] for run in later if run["kind"] != "served"]
        if newer:
            yield f"This judges {name(data.run.run)}. The file has newer lists, in {_names(newer)}."
    logs = [run["run"] for run in data.runs if run["kind"] == "served"]
    if logs and not data.is_log:
        yield (
            f"This judges the lists as they were made. What was served is in {_names(logs)}, "
            "which can have a report of its own."
        )
    own_policies = sorted({basis for _, basis in audit.own_bases(data.store)})
    if own_policies and not data.has_own_targets:
        noun = "policy" if len(own_policies) == 1 else "policies"
        yield f"This does not judge the file's own {noun} {_names(own_policies)}."


def _names(names: list[str]) -> str:
    return listed(map(name, names), MOST_NAMES)
