"""Enough of BigQuery's REST API for its real driver. SQLGlot translates each statement, and DuckDB runs it."""

import base64
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

TYPES = {
    pa.types.is_boolean: "BOOLEAN",
    pa.types.is_integer: "INTEGER",
    pa.types.is_floating: "FLOAT",
    pa.types.is_decimal: "NUMERIC",
    pa.types.is_string: "STRING",
    pa.types.is_binary: "BYTES",
    pa.types.is_date: "DATE",
    pa.types.is_timestamp: "DATETIME",
    pa.types.is_null: "INTEGER",
}


class BigQuery:
    """The project `shop`, with the dataset `sales`."""

    def __init__(self):
        self.duck = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.duck.execute("CREATE SCHEMA sales; SET GLOBAL TimeZone = 'UTC'")
        self.duck.execute("CREATE MACRO farm_fingerprint(text) AS (hash(text) >> 1)::BIGINT")
        self.statements = []
        self.fault = None  # an HTTP status and a reason, with which to answer every statement

    def load(self, name, table):
        self.duck.from_arrow(table).create(f"sales.{name}")

    def answer(self, path, body):
        names = [row[0] for row in self.duck.cursor().sql("SHOW TABLES FROM sales").fetchall()]
        dataset = {"projectId": "shop", "datasetId": "sales"}
        match path.split("/")[-2:]:
            case [_, "datasets"]:
                return 200, {"datasets": [{"datasetReference": dataset}]}
            case [_, "tables"]:
                tables = [{"tableReference": dataset | {"tableId": name}, "type": "TABLE"} for name in names]
                return 200, {"tables": tables}
            case ["tables", name] if name in names:
                return 200, {"tableReference": dataset | {"tableId": name}, "type": "TABLE"}
            case [_, "queries"]:
                return _error(*self.fault, "Refused by the test") if self.fault else self._query(body["query"])
        return _error(404, "notFound", f"Not found: {path}")

    def _query(self, sql):
        self.statements.append(sql)
        try:
            return self._rows(self.duck.cursor().sql(_translate(sql)).to_arrow_table())
        except duckdb.CatalogException as error:
            return _error(404, "notFound", f"Not found: {error}")
        except Exception as error:  # or the connection would drop, and the driver retry for ten minutes
            return _error(400, "invalidQuery", repr(error))

    def _rows(self, table):
        # DuckDB sums integers as 128 bits.
        table = table.cast(
            pa.schema(f.with_type(pa.int64()) if f.type == pa.decimal128(38, 0) else f for f in table.schema)
        )
        rows = [
            {"f": list(map(_cell, row))} for row in zip(*(column.to_pylist() for column in table.columns), strict=True)
        ]
        schema = {"fields": list(map(_field, table.schema))}
        return 200, {"jobComplete": True, "schema": schema, "rows": rows, "totalRows": str(len(rows))}


def _translate(sql):
    tree = sqlglot.parse_one(sql, "bigquery")
    for cast in list(tree.find_all(exp.Cast)):
        if cast.to.is_type("binary"):  # DuckDB's cast reads escapes, and takes only ASCII
            cast.replace(exp.Anonymous(this="encode", expressions=[cast.this]))
    return tree.sql("duckdb")


def _field(field):
    is_array = pa.types.is_list(field.type)
    dtype = field.type.value_type if is_array else field.type
    name = "TIMESTAMP" if getattr(dtype, "tz", None) else next(name for test, name in TYPES.items() if test(dtype))
    return {"name": field.name, "type": name, "mode": "REPEATED" if is_array else "NULLABLE"}


def _cell(value):
    match value:
        case None:
            return {"v": None}
        case list():
            return {"v": list(map(_cell, value))}
        case bytes():
            return {"v": base64.b64encode(value).decode()}
        case datetime(tzinfo=None):
            return {"v": value.isoformat()}
        case datetime():
            return {"v": str((value - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta.resolution)}
    return {"v": str(value)}


def _error(status, reason, message):
    return status, {"error": {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}}


@contextmanager
def json_server(answer):
    """The port of a server on loopback. `answer` takes a path and a body, and gives a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = answer(urlsplit(self.path).path, json.loads(sent) if sent.startswith(b"{") else sent)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield listener.server_port
        finally:
            listener.shutdown()
