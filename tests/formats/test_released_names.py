"""Every name that a release exported can still be imported from the same module."""

from importlib import import_module

import pytest

from geofair_db.engines import spark

# The exports of 0.2.0, which include those of 0.1.0.
RELEASED = {
    "geofair_db": """
        Database Dropped Exported GeofairError InputError LoadedCandidates LoadedCatalogue LoadedCountries
        LoadedGroups LoadedLog LoadedRatings LoadedRun LoadedSegments LoadedTargets MissingLibraryError
        OutOfReachError Policy Prices Pruned Published Recommended Repaired Report Reranked Split StoreError
        Verdict __version__ connect measure repair rerank to_latex
    """,
    "geofair_db.engines.spark": "Repaired measure repair rerank",
}


@pytest.mark.parametrize("path", RELEASED)
def test_the_names_of_earlier_releases_remain(path):
    module = import_module(path)
    assert [name for name in RELEASED[path].split() if not hasattr(module, name)] == []


def test_the_old_name_of_sparks_result_is_the_class_that_repair_returns():
    assert spark.Repaired is spark.SparkRepaired
