import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from multiprocessing import get_context

import pytest

import geofair_db
from tests.engines import servers, warehouses
from tests.engines.projects import Project


@contextmanager
def _held_open(path):
    """Given a path, every verb would open the file again."""
    with servers.DuckDB(path, threads=1).con as con, geofair_db.connect(con) as db:
        yield db


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    @cache
    def file(fill, *arguments):
        with _held_open(path := tmp_path_factory.mktemp("filled") / "films.duckdb") as db:
            return path, fill(db, *arguments)

    return file


@pytest.fixture
def copy_of(filled, tmp_path_factory):
    """Give a test its own copy of a database that `fill` fills once, and of the tables that it returns."""
    with ExitStack() as stack:

        def copy(fill, *arguments):
            path, tables = filled(fill, *arguments)
            own = shutil.copy(path, tmp_path_factory.mktemp("copy"))
            return stack.enter_context(_held_open(own)), dict(tables)

        yield copy


def _started(name, module=servers):
    if reason := servers.missing(name):
        pytest.skip(reason)
    return getattr(module, name)()


@pytest.fixture
def world(copy_of, request):
    """A copy of what the module's function `fill` makes."""
    return copy_of(request.module.fill)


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
    return servers.DuckDB(threads=1)


# The groups keep each server to one process of a parallel run.
@pytest.fixture(
    params=[
        "duckdb",
        *(pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("postgres", "spark")),
    ]
)
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def trino():
    with _started("trino", warehouses) as server:
        yield server


@pytest.fixture(scope="session")
def clickhouse():
    with _started("clickhouse", warehouses) as server:
        yield server


@pytest.fixture
def bigquery():
    with _started("bigquery", warehouses) as evaluator:
        yield evaluator


@pytest.fixture(
    params=[
        "duckdb",
        "clickhouse",
        "bigquery",
        *(pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("postgres", "spark", "trino")),
    ]
)
def any_engine(request):
    """Each engine that can run the query of `sql --item-prices`."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def dbt():
    if reason := servers.missing("dbt"):
        pytest.skip(reason)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield process


@pytest.fixture(params=["duckdb", "postgres"])
def project(dbt, request, tmp_path):
    return Project(
        tmp_path, dbt, request.getfixturevalue("postgres") if request.param == "postgres" else None
    )
