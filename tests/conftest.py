import pytest

import geofair_db
from geofair_db.cli import main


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
