"""Tables in each kind of warehouse, written in plain SQL so that tests control the column types."""

import uuid

import sqlalchemy as sa

import fsops

KINDS = ["sqlite", "duckdb", "postgres", "mariadb"]


class Warehouse:
    def __init__(self, kind, request):
        self.kind, self.schema = kind, "main"
        if kind == "duckdb":
            self.path = request.getfixturevalue("tmp_path") / "warehouse.duckdb"
            self.url = f"duckdb:///{self.path}"
        elif kind == "postgres":  # a schema is far quicker to make and remove than a database
            self.schema = f"test_{uuid.uuid4().hex[:12]}"
            options = f"options=-csearch_path%3D{self.schema}&application_name={self.schema}"
            self.url = f"{request.getfixturevalue('postgres_server')}?{options}"
            self.run(f"CREATE SCHEMA {self.schema}", f"GRANT USAGE ON SCHEMA {self.schema} TO public")
        else:
            self.url = request.getfixturevalue(f"{kind}_url")
            if kind == "mariadb":
                self.schema = sa.make_url(self.url).database

    def run(self, *statements):
        if self.kind == "duckdb":
            import duckdb

            with duckdb.connect(self.path) as connection:
                return [connection.execute(statement).fetchall() for statement in statements][-1]
        with sa.create_engine(self.url, poolclass=sa.NullPool).begin() as connection:
            if self.kind == "mariadb":
                connection.exec_driver_sql("SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES', time_zone = '+00:00'")
            for statement in statements:
                result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return result.all() if result.returns_rows else None

    def create(self, columns, rows, table="events"):
        """`columns` maps names to SQL types."""
        header = ", ".join('"{}" {}'.format(name.replace('"', '""'), dtype) for name, dtype in columns.items())
        values = ", ".join(f"({', '.join(map(_literal, row))})" for row in rows)
        self.run(f"CREATE TABLE {table} ({header})", *([f"INSERT INTO {table} VALUES {values}"] if values else []))

    def monitor(self, source=None, windows=None, **sections):
        source = {"url": self.url, "time": "ts", **(source or {})}
        source = source if "query" in source else {"table": "events", **source}
        return fsops.Monitor(name="test", source=source, windows={"every": "1d", **(windows or {})}, **sections)


def _literal(value):
    if value is None or isinstance(value, int):
        return "NULL" if value is None else str(value)
    return "'{}'".format(str(value).replace("'", "''"))
