"""A real Trino on loopback, with the memory connector."""

import json
import os
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import trino

from tests.support.programs import free_port, missing, running, wait_until

TYPES = {
    pa.timestamp("us"): "timestamp(6)",
    pa.timestamp("us", "UTC"): "timestamp(6) with time zone",
    pa.date32(): "date",
    pa.bool_(): "boolean",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double",
    pa.decimal128(20, 10): "decimal(20, 10)",
    pa.string(): "varchar",
}
SPELLINGS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


@contextmanager
def trino_server(folder):
    """Yields its port. FSOPS_TEST_TRINO names the prefix of conda-forge's trino-server."""
    prefix, port = Path(os.environ.get("FSOPS_TEST_TRINO") or missing("Trino")), free_port()
    home = prefix / "opt/trino-server"
    (folder / "plugin").mkdir()
    (folder / "plugin/memory").symlink_to(home / "plugin/memory")  # all of them would take a minute to load
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "etc/catalog/memory.properties").write_text("connector.name=memory\nmemory.max-data-per-node=1GB\n")
    settings = {
        "node.environment": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "web-ui.enabled": "false",
        "failure-detector.enabled": "false",  # it would take the only node for dead after a slow start
    }
    (folder / "etc/config.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    java = [prefix / "bin/java", "-Xmx3G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8"]
    java += ["-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*"]

    def answers():
        assert process.poll() is None, (folder / "log").read_text()[-3000:]
        with suppress(trino.exceptions.Error):
            run(port, "CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS one")
            return run(port, "SELECT one, count(*) FROM ready GROUP BY one")

    with running([*java, "io.trino.server.TrinoServer"], folder / "log", cwd=folder) as process:
        wait_until(answers, "Trino", seconds=300)
        wait_until(lambda: time.sleep(6) or answers(), "Trino's list of nodes, which it renews every 5 seconds")
        yield port


def run(port, sql):
    with closing(trino.dbapi.connect("127.0.0.1", port, "test", catalog="memory", schema="default")) as connection:
        return connection.cursor().execute(sql).fetchall()


def load(port, name, table):
    """Each column goes as one text, since thousands of literals take long to plan."""
    arrays, casts = [], []
    for at, field in enumerate(table.schema):
        texts = table.column(at).cast(pa.string()).to_pylist()
        packed = json.dumps([SPELLINGS.get(text, text) for text in texts]).replace("'", "''")
        arrays.append(f"CAST(json_parse('{packed}') AS array(varchar))")
        casts.append('CAST(n{} AS {}) AS "{}"'.format(at, TYPES[field.type], field.name.replace('"', '""')))
    names = ", ".join(f"n{at}" for at in range(len(arrays)))
    run(port, f"CREATE TABLE {name} AS SELECT {', '.join(casts)} FROM UNNEST({', '.join(arrays)}) AS t({names})")
