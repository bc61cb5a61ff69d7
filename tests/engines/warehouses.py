"""The engines that have only the query of `sql --item-prices`, with the methods of those in servers.py."""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

import polars as pl

from tests.engines.servers import BRIEF_JAVA, Engine, free_port

TRINO_START_SECONDS = 600


class Trino(Engine):
    """Tables are Parquet files under the Hive connector, as they are in Athena."""

    dialect = "trino"

    def __init__(self, connection, folder):
        self.cursor, self.port = connection.cursor(), connection.port
        self._folders = (folder / f"table_{number}" for number in count())

    def put(self, name, frame):
        types = {pl.String: "varchar", pl.Int64: "bigint", pl.Int32: "integer", pl.Float64: "double"}
        types |= {pl.Float32: "real", pl.Boolean: "boolean", pl.Date: "date"}
        columns = ", ".join(f"{column} {types[kind.base_type()]}" for column, kind in frame.schema.items())
        folder = next(self._folders)
        folder.mkdir()
        frame.write_parquet(folder / "rows.parquet", compression="snappy")
        self.execute(
            f'drop table if exists "{name}"',
            f"""create table "{name}" ({columns})
                with (format = 'parquet', external_location = '{folder.as_uri()}')""",
        )

    def execute(self, *statements):
        for statement in statements:
            self.cursor.execute(statement).fetchall()

    def run(self, select):
        rows = self.cursor.execute(select).fetchall()
        return pl.DataFrame(rows, [column.name for column in self.cursor.description], orient="row")


class ClickHouse(Engine):
    """As is usual there, a column is Nullable only if it holds a null."""

    dialect = "clickhouse"

    def __init__(self, session, folder):
        self.session, self._file = session, folder / "incoming.parquet"

    def put(self, name, frame):
        types = {column: str(kind) for column, kind in frame.schema.items()}
        columns = ", ".join(
            f"{column} Nullable({kind})" if frame[column].has_nulls() else f"{column} {kind}"
            for column, kind in types.items()
        )
        frame.write_parquet(self._file)
        self.execute(
            f"create or replace table `{name}` ({columns}) engine MergeTree order by tuple()",
            f"insert into `{name}` select * from file('{self._file}', Parquet)",
        )

    def execute(self, *statements):
        for statement in statements:
            self.session.query(statement)

    def run(self, select):
        return pl.read_parquet(self.session.query(select, "Parquet").bytes())


class GoogleSQL(Engine):
    """The reference evaluator of BigQuery's language, with only the types that BigQuery has."""

    dialect = "bigquery"

    def __init__(self):
        self._tables = {}

    def put(self, name, frame):
        self._tables[name] = frame

    def run(self, select):
        from zetasql import api, types

        language = types.LanguageOptions.maximum_features()
        language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        catalog = api.CatalogBuilder("warehouse")
        catalog.with_builtin_functions(types.ZetaSQLBuiltinFunctionOptions(language_options=language))
        for name, frame in self._tables.items():
            table = api.TableBuilder(name)
            for column, kind in frame.schema.items():
                type_name = "STRING" if kind == pl.String else "DOUBLE" if kind.is_float() else "INT64"
                table.add_column(column, types.TypeKind[f"TYPE_{type_name}"])
            catalog.add_table(table.build())

        query = api.PreparedQuery.builder().set_sql(select).set_catalog(catalog.build())
        query.set_analyzer_options(types.AnalyzerOptions(language_options=language))
        query.set_table_content(
            {name: api.create_table_content(frame.rows()) for name, frame in self._tables.items()}
        )
        with query.prepare() as prepared:
            names = [column.name for column in prepared.columns]
            result = prepared.execute().content.table_data
        rows = result.row if result else []
        cells = [[cell.string_value or cell.int64_value for cell in row.cell] for row in rows]
        return pl.DataFrame(cells, names, orient="row")


@contextmanager
def bigquery():
    yield GoogleSQL()


@contextmanager
def clickhouse():
    """Yield ClickHouse in this process."""
    from chdb.session import Session

    with tempfile.TemporaryDirectory() as folder, closing(Session(f"{folder}/data")) as session:
        yield ClickHouse(session, Path(folder))


@contextmanager
def trino(memory="2g", *, brief=True):
    """Yield a server of our own on loopback. A `brief` one compiles less, which suits many small queries."""
    from trino import dbapi

    home, port = Path(os.environ["TRINO_HOME"]).resolve(), free_port()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        _configure_trino(folder, home, port)
        java = [os.getenv("TRINO_JAVA", "java"), f"-Xmx{memory}", "-Djdk.attach.allowAttachSelf=true"]
        java += BRIEF_JAVA.split() if brief else ["-XX:+UseG1GC"]
        java += ["-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
        log = stack.enter_context((folder / "log").open("w"))
        process = stack.enter_context(subprocess.Popen(java, cwd=folder, stdout=log, stderr=log))
        stack.callback(process.kill)
        _wait_for_trino(process, folder / "log")

        connection = dbapi.connect("127.0.0.1", port, user="analyst", catalog="hive", schema="public")
        server = Trino(stack.enter_context(connection), folder)
        server.execute("create schema public")
        yield server


def _configure_trino(folder, home, port):
    # Each plugin takes time to load, so the server sees only one.
    (folder / "plugin").mkdir()
    (folder / "plugin/hive").symlink_to(home / "plugin/hive")
    (folder / "etc/catalog").mkdir(parents=True)
    files = {
        "etc/config.properties": {
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{port}",
            "web-ui.enabled": "false",
            # The server takes queries a moment before it can run one, so they must wait for it.
            "query-manager.required-workers": 1,
        },
        "etc/catalog/hive.properties": {
            "connector.name": "hive",
            "hive.security": "allow-all",
            "hive.metastore": "file",
            "hive.metastore.catalog.dir": (folder / "metastore").as_uri(),
        },
    }
    for name, settings in files.items():
        (folder / name).write_text("".join(f"{key}={value}\n" for key, value in settings.items()))


def _wait_for_trino(process, log):
    deadline = time.monotonic() + TRINO_START_SECONDS
    while "SERVER STARTED" not in log.read_text():
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
        time.sleep(0.5)
