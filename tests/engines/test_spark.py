import os
import socket
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsops
from fsops.errors import InputError, SettingsError, UnavailableError
from fsops.pipeline.job import Job
from fsops.windows import Window
from tests.support.programs import free_port, need_module, running, wait_until

DAY = Window(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC))
# 48 hours in 4 partitions, starting at midnight UTC.
HOURS = """SELECT timestamp_seconds(1704067200 + id * 3600) AS ts, id % 2 AS y, id / 10 AS x, array(id) AS list,
    make_dt_interval(0, 0, 0, id) AS wait FROM range(0, 48, 1, 4)"""

pytestmark = pytest.mark.usefixtures("spark")


def job(engine="spark", **source):
    source = {"time": "ts", "label": "y", **source}
    return Job(fsops.Monitor(name="test", source=source, windows={"every": "1d"}, engine=engine))


def test_a_table_is_counted_in_any_session_zone_on_a_session_that_stays_private():
    with job(query=HOURS) as first:
        session = first.source.session
    assert (session.conf.get("spark.driver.bindAddress"), session.sparkContext.uiWebUrl) == ("127.0.0.1", None)
    session.sql(HOURS).createOrReplaceTempView("hours")
    session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    with job(table="hours", where="x < 2") as opened:
        profile = opened.engine.compare([], DAY)[None].current
        assert list(opened.columns.unscored) == ["list"]
        assert opened.source.count(DAY) == (20, 20)
        assert opened.source.time_range() == (DAY.start, DAY.start.replace(hour=19))
    assert (profile.rows.tolist(), profile.overall.high.tolist()) == ([10, 10, 0], [19, 1.9])
    with job(table="hour") as misspelt, pytest.raises(SettingsError, match="Did you mean 'hours'"):
        misspelt.source.count(DAY)


def test_rows_without_a_real_time_are_counted():
    query = "SELECT CAST(ts AS TIMESTAMP) AS ts, 1 AS y FROM VALUES ('2024-01-01'), ('9999-12-31'), (NULL) AS t(ts)"
    with job(query=query) as opened:
        assert [(one.reason, one.rows) for one in opened.source.skipped_rows()] == [
            ("no_time", 1),
            ("placeholder_time", 1),
        ]


def test_a_missing_path_is_a_wrong_setting(tmp_path):
    with job(path=str(tmp_path / "absent")) as opened, pytest.raises(SettingsError, match=r"absent.*source\.path"):
        opened.source.count(DAY)


@pytest.mark.parametrize(
    ("address", "log"),
    [
        ("{}", "_delta_log"),
        ("{}/day=*/*.parquet", "_delta_log"),
        ("file://{}", ".hoodie"),
        ("file://{}/*", "_delta_log"),
    ],
)
def test_a_table_with_a_log_is_not_read_as_plain_parquet(tmp_path, address, log):
    (tmp_path / "day=1").mkdir()
    pq.write_table(pa.table({"ts": [DAY.start], "y": [1]}), tmp_path / "day=1/rows.parquet")
    with job(path=address.format(tmp_path)) as opened:
        assert opened.source.count(DAY) == (1, 1)
    (tmp_path / log).mkdir()
    (tmp_path / log / "0.json").write_text("{}")
    with job(path=address.format(tmp_path)) as opened, pytest.raises(InputError, match="deleted rows"):
        opened.source.count(DAY)


def test_spark_connect_is_chosen_by_its_url(tmp_path):
    need_module("grpc_status")
    import pyspark

    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    home = Path(pyspark.__file__).parent
    command = [home / "bin/spark-submit", "--master", "local[1]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [f"--conf={name}={value}" for name, value in settings.items()]
    environment = {**os.environ, "SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable}

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running(command, tmp_path / "log", cwd=tmp_path, env=environment):
        wait_until(listens, "Spark Connect")
        with job("auto", url=f"sc://127.0.0.1:{port}", query=HOURS) as opened:
            assert opened.engine.compare([], DAY)[None].current.rows.tolist() == [12, 12, 0]
        with (
            job(url=f"sc://127.0.0.1:{port}", table="absent") as opened,
            pytest.raises(SettingsError, match="no table"),
        ):
            opened.source.count(DAY)


def test_an_unreachable_spark_connect_server_is_a_retryable_error(monkeypatch):
    need_module("grpc_status")
    monkeypatch.setattr("fsops.sources.spark._CONNECT_RETRIES", 0)
    with (
        job(url=f"sc://127.0.0.1:{free_port()}", table="hours") as opened,
        pytest.raises(UnavailableError, match="Connection refused"),
    ):
        opened.source.count(DAY)
