from pathlib import Path

import pytest

import geofair_db
from geofair_db.study import demo, sample

SAMPLE = Path(__file__).parents[2] / "data" / "sample"


def test_the_committed_sample_is_what_the_command_writes(tmp_path):
    sample.main(["--out", str(tmp_path)])
    made, kept = (
        {path.name: path.read_text("utf-8") for path in folder.iterdir()} for folder in (tmp_path, SAMPLE)
    )
    assert made == kept and len(made) == 3
    assert sum(map(len, kept.values())) < 400_000
    with pytest.raises(SystemExit, match="2"):
        sample.main(["--out", str(tmp_path)])


def test_the_sample_has_a_gap_that_a_rerank_closes(db):
    db.load_countries(SAMPLE / "countries.csv")
    db.load_candidates(SAMPLE / "candidates.csv", run="model")
    db.rerank("model", into="repaired")
    gaps = ["disparate_visibility", "disparate_exposure"]
    before, after = (
        db.measure(run, scheme="majority").filter(group_name="rest").select(gaps).row(0)
        for run in ("model", "repaired")
    )
    assert max(before) < -0.1 and max(map(abs, after)) < 0.0005


def test_the_demo_learns_a_bias_repairs_it_and_can_run_again(tmp_path):
    first, second = ("\n".join(map(str, demo.demo(tmp_path, users=400))) for _ in range(2))
    assert first == second and first.startswith("Generated sample")
    assert "items from outside the United States were under-recommended" in first
    assert demo.GENERATED in (tmp_path / "report.html").read_text(encoding="utf-8")
    with geofair_db.connect(tmp_path / "demo.duckdb") as db:
        assert (
            db.measure("bpr_repaired", scheme="majority", basis="items")["disparate_exposure"].abs().max()
            < 0.001
        )


@pytest.mark.parametrize("name", ["ratings.csv", "report.html", "GENERATED.txt"])
def test_the_demo_overwrites_nothing_that_it_did_not_make(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        demo.main(["--out", str(tmp_path)])
    assert "the demo did not make it" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("fault", "advice"),
    [("No module named 'implicit'", "geofair_db[models]"), ("libgomp.so.1: cannot open", "install libgomp1")],
)
def test_without_its_model_the_demo_says_what_to_install_and_goes_on(tmp_path, monkeypatch, fault, advice):
    def fail(name):
        raise ImportError(fault)

    monkeypatch.setattr("geofair_db.recommenders.models.import_module", fail)
    printed = "\n".join(map(str, demo.demo(tmp_path, users=200)))
    assert advice in printed and 'Run "mostpop_repaired"' in printed
    assert (tmp_path / "report.html").stat().st_size
