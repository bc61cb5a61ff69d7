import pytest

from tests.engines import servers


def _started(name):
    if reason := servers.missing(name):
        pytest.skip(reason)
    return getattr(servers, name)()


@pytest.fixture(scope="session")
def postgres_server():
    with _started("postgres") as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    postgres_server.execute("drop schema public cascade", "create schema public")
    return postgres_server


@pytest.fixture(scope="session")
def spark():
    with _started("spark") as server:
        yield server


@pytest.fixture
def compiling_spark(spark):
    """Spark as it runs by default."""
    for name in servers.INTERPRETED:
        spark.session.conf.unset(name)
    yield spark
    for name, value in servers.INTERPRETED.items():
        spark.session.conf.set(name, value)


@pytest.fixture
def duckdb():
    return servers.DuckDB()


# The groups keep each server to one process of a parallel run.
@pytest.fixture(
    params=[
        "duckdb",
        *(pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("postgres", "spark")),
    ]
)
def engine(request):
    return request.getfixturevalue(request.param)
