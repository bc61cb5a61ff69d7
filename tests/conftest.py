import os

import pytest

import geofair_db
from geofair_db.cli import main
from geofair_db.errors import MissingLibraryError


@pytest.fixture
def db():
    with geofair_db.connect(":memory:") as database:
        yield database


@pytest.fixture
def geofair(capsys):
    """Run the command in this process, and return its exit code, output and errors."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return (code, *capsys.readouterr())

    return run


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
