"""A dbt project of our own around the package, on DuckDB or on one of our servers."""

import io
import json
import os
import shlex
from contextlib import chdir, redirect_stdout
from urllib.parse import urlparse

from tests.engines import servers
from tests.engines.pages import OFFLINE, copy_project


def results(folder):
    found = json.loads((folder / "target/run_results.json").read_text())["results"]
    return {result["unique_id"].split(".")[2]: result for result in found}


def statuses(folder, kind=""):
    return {name: row["status"] for name, row in results(folder).items() if row["unique_id"].startswith(kind)}


def _invoke(folder, arguments):
    """Run dbt in a process that is kept for the purpose, since it takes seconds to import."""
    os.environ.update(OFFLINE)
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.cli.main import dbtRunner

    with chdir(folder), redirect_stdout(io.StringIO()) as output:
        ended = dbtRunner().invoke([*arguments, "--no-use-colors", "--log-level-file", "none"])
        DuckDBConnectionManager.close_all_connections()
    assert ended.exception is None, output.getvalue()
    return output.getvalue()


class Project:
    """Each table is a model over a source, so that the package reaches it by `ref`, as the docs say."""

    def __init__(self, folder, process, server=None):
        self.folder, self._process, self._server = folder, process, server
        copy_project(folder)
        (folder / "models").mkdir()
        target = {"type": "duckdb", "path": "postgres.duckdb"}
        if server and server.dialect == "trino":
            target = {"type": "trino", "host": "127.0.0.1", "port": server.port, "database": "hive"}
            target |= {"user": "analyst", "method": "none"}
        elif server:
            url = urlparse(server.url)
            target = {"type": "postgres", "host": url.hostname, "port": url.port, "dbname": "postgres"}
            target |= {"user": url.username, "password": url.password}
        self._write("profiles.yml", {"own": {"target": "t", "outputs": {"t": target | {"schema": "public"}}}})
        (folder / "dbt_packages").mkdir()
        (folder / "dbt/geofair").rename(folder / "dbt_packages/geofair")

    @property
    def on_postgres(self):
        return self._server is not None and self._server.dialect == "postgres"

    def set_up(self, tables, variables, *, tests=None, models=None):
        """A variable that names a table gets that table. `tests` has the arguments by table and name."""
        engine = self.engine()
        for name, frame in tables.items():
            engine.put(f"raw_{name}", frame)
            (self.folder / f"models/{name}.sql").write_text(f"select * from public.raw_{name}")
        for name in tests or {}:
            (self.folder / f"models/checked_{name}.sql").write_text(
                f"{{{{ geofair.checked(ref('{name}')) }}}}"
            )
        for name, select in (models or {}).items():
            (self.folder / f"models/{name}.sql").write_text("{{ config(materialized='table') }}" + select)
        if not self._server:
            engine.con.close()
        variables = {
            f"geofair_{name}": f"{{{{ ref('{value}') }}}}" if str(value) in tables else value
            for name, value in variables.items()
        }
        flags = {"require_ref_searches_node_package_before_root": True}
        self._write("dbt_project.yml", {"name": "own", "profile": "own", "vars": variables, "flags": flags})
        tested = [
            {
                "name": f"checked_{table}",
                "data_tests": [
                    {"geofair.geofair_within_tolerance": {"name": name, "arguments": arguments}}
                    for name, arguments in cases.items()
                ],
            }
            for table, cases in (tests or {}).items()
        ]
        self._write("models/tests.yml", {"models": tested})

    def dbt(self, command):
        """Return what dbt printed. A failure shows in the statuses."""
        printed = self._process.submit(_invoke, self.folder, shlex.split(command)).result()
        assert "Done. PASS=" in printed
        return printed

    def engine(self):
        if self._server:
            return self._server
        engine = servers.DuckDB(self.folder / "postgres.duckdb")
        engine.con.execute("create schema if not exists public; use public")
        return engine

    def _write(self, name, content):
        (self.folder / name).write_text(json.dumps(content))
