"""Start the real engines on loopback, and give them all the same few methods."""

import os
import shutil
import socket
import subprocess
import tempfile
import warnings
from contextlib import ExitStack, contextmanager
from importlib.metadata import distributions
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import duckdb
import polars as pl

from geofair_db.store.store import ArrowStream

PASSWORD = "s3cret-Pw9"
DBT_ADAPTERS = ("duckdb", "postgres", "trino")
BRIEF_JAVA = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
# Compiling a query, and planning it again after each stage, take longer than running it on a few rows.
INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
}


def missing(engine):
    """Say what to install for an engine, or return None if it is there."""
    if engine == "postgres" and not (find_spec("adbc_driver_postgresql") and _initdb()):
        return 'needs PostgreSQL: apt-get install postgresql; pip install ".[postgres]"'
    if engine == "spark" and not (find_spec("pyspark") and shutil.which("java")):
        return 'needs Spark: apt-get install default-jre-headless; pip install ".[spark]"'
    if engine == "trino" and not (find_spec("trino") and os.getenv("TRINO_HOME")):
        return "needs Trino: pip install trino, and set TRINO_HOME to a server's folder, as .ci/run does"
    if engine == "clickhouse" and not find_spec("chdb"):
        return "needs ClickHouse: pip install chdb"
    if engine == "bigquery" and not find_spec("zetasql"):
        return "needs GoogleSQL's reference evaluator: pip install zetasql"
    # Our own folder dbt/ would pass for a module, so look for the installed package.
    if engine == "dbt" and not all(any(distributions(name=f"dbt-{name}")) for name in DBT_ADAPTERS):
        return 'needs dbt: pip install ".[dbt]" dbt-postgres dbt-trino'
    return None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _initdb():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return found[-1] and Path(found[-1]).resolve()


class Engine:
    def put_all(self, tables):
        for name, frame in tables.items():
            self.put(name, frame)


class DuckDB(Engine):
    dialect = "duckdb"

    def __init__(self, path=":memory:", threads=None):
        self.con = duckdb.connect(path)
        self.con.execute("set enable_progress_bar = false")
        if threads:
            self.con.execute(f"set threads = {threads}")

    def put(self, name, frame):
        self.con.register("incoming", ArrowStream(frame))
        self.con.execute(f'create or replace table "{name}" as from incoming')

    def execute(self, *statements):
        for statement in statements:
            self.con.execute(statement)

    def run(self, select):
        """Go through a table, since a relation would be planned twice."""
        self.con.execute(f"create or replace temp table result as {select}")
        return pl.DataFrame(self.con.table("result"))


class Postgres(Engine):
    dialect = "postgres"

    def __init__(self, url, programs):
        self.url, self.programs = url, programs
        self.cursor = self.connect().cursor()

    def connect(self):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url, autocommit=True)

    def put(self, name, frame):
        self.execute(f'drop table if exists "{name}" cascade')
        self.cursor.adbc_ingest(name, ArrowStream(frame))
        self.execute(f'vacuum analyze "{name}"')

    def execute(self, *statements):
        for statement in statements:
            self.cursor.execute(statement)

    def run(self, select):
        self.cursor.execute(select)
        return pl.DataFrame(self.cursor.fetch_arrow())


class Spark(Engine):
    dialect = "spark"

    def __init__(self, session, folder):
        self.session, self._files = session, (Path(folder) / f"{n}.parquet" for n in count())

    def frame(self, frame):
        """Go through a file, since rows handed over directly become part of every plan."""
        frame.write_parquet(file := next(self._files))
        return self.session.read.parquet(str(file))

    def put(self, name, frame):
        self.frame(frame).createOrReplaceTempView(f"`{name}`")

    def run(self, select):
        return pl.DataFrame(self.session.sql(select).toArrow())


@contextmanager
def postgres():
    """Yield a server of our own. Its collation is not bytewise, as on most real servers."""
    programs, port = _initdb().parent, free_port()
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        (Path(folder) / "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, **owner)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **owner)

        collation = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"]
        run(
            "initdb",
            "--no-sync",
            "--username=analyst",
            "--auth=scram-sha-256",
            "--pwfile=password",
            *collation,
        )
        run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        stack.callback(run, "pg_ctl", "stop", "--mode=immediate")
        server = Postgres(f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres", programs)
        stack.callback(server.cursor.connection.close)
        stack.callback(server.cursor.close)
        yield server


@contextmanager
def spark(memory="1g", *, brief=True):
    """Yield a local Spark. A `brief` one compiles less, which suits many small queries."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": memory,
            "spark.driver.extraJavaOptions": BRIEF_JAVA if brief else "",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": folder,
        }
        settings |= INTERPRETED if brief else {}
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        try:
            yield Spark(session, folder)
        finally:
            session.stop()
