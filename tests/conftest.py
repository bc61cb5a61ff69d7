import os
import shutil
from pathlib import Path

import pytest

import geofair_db
from geofair_db.cli import main
from geofair_db.errors import MissingLibraryError
from tests.shop import stock
from tests.stores import empty_store


@pytest.fixture
def db(request):
    """An empty store in memory. Where a test patches the code, no earlier test has had a part in it."""
    with (
        geofair_db.connect(":memory:") if "monkeypatch" in request.fixturenames else empty_store() as database
    ):
        yield database


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    """The file of the small shop, to read or to copy."""
    with geofair_db.connect(path := tmp_path_factory.mktemp("stocked") / "shop.duckdb") as db:
        stock(db)
    before = path.read_bytes()
    yield path
    assert path.read_bytes() == before


@pytest.fixture
def path(stocked, tmp_path):
    return Path(shutil.copy(stocked, tmp_path))


@pytest.fixture
def geofair(capsys):
    """Run the command in this process, and return its exit code, output and errors."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return (code, *capsys.readouterr())

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep a file's tests in one of xdist's processes, so that their fixtures are made once."""
    for item in items:
        if config.pluginmanager.hasplugin("xdist") and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition(".py")[0]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The extra `models` does not install everywhere."""
    try:
        return (yield)
    except MissingLibraryError as error:
        pytest.skip(str(error))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skip((yield))


def _no_skip(report):
    """Where everything should be installed, a skipped test has failed."""
    if report.skipped and os.environ.get("GEOFAIR_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped: {report.longrepr}"
    return report
