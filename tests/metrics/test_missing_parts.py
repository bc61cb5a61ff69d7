"""Take a scheme, a segment or some days from a policy and log that pass. The verdict must name the loss."""

import pytest

from tests import verdicts


@pytest.mark.parametrize("seed", range(8))
def test_what_is_missing_is_named_and_never_a_plain_pass(db, seed):
    targets, options, cases = verdicts.world(seed)
    verdicts.stock(db)
    db.load_targets(targets, basis=options["basis"])
    for name, case in cases.items():
        db.load_log(case.log, run=name)
        outcome, words = verdicts.gate_says(db, name, options | case.asked)
        assert outcome == case.outcome, words
        assert case.names in words


@pytest.mark.parametrize("seed", range(4))
def test_the_report_agrees_and_names_what_is_missing(db, tmp_path, seed):
    targets, options, cases = verdicts.world(seed)
    verdicts.stock(db)
    db.load_targets(targets, basis=options["basis"])
    for name, case in cases.items():
        db.load_log(case.log, run=name)
        report = db.report(name, out=tmp_path / f"{name}.html", **options | case.asked)
        if report.status == "met":
            outcome = "in part" if report.qualifications else "passed"
        else:
            outcome = {"not met": "failed", "not checked": "unchecked"}[report.status]
        assert outcome == case.outcome, report.opening
        assert case.names in " ".join(report.opening[: 2 if outcome == "unchecked" else 1])
        assert (" is met" in report.opening[0]) == (outcome == "passed")
        db.drop(name)  # The page would measure it again, beside each later log.
