"""A query on files gives each window the rows that it gives on the whole of them."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from fsops import Monitor, run
from fsops.errors import InputError, SettingsError
from fsops.sources.base import SkippedRows
from tests.support.files import day, file_source, read_file, rows_of, utc

ROWS = pd.DataFrame({"id": range(16), "ts": pd.date_range("2024-01-01", periods=16, freq="6h"), "x": np.arange(16) / 4})
LABELS = pd.DataFrame({"id": range(1, 13), "y": ["yes", "no", "no"] * 4})
JOIN = "select data.*, y from data left join labels using (id);"


@pytest.fixture(params=["parquet", "csv"])
def lake(request, tmp_path):
    (tmp_path / "rows").mkdir()
    for at, part in ROWS.groupby(ROWS.ts.dt.day):
        getattr(part, f"to_{request.param}")(tmp_path / f"rows/{at}.{request.param}", index=False)
    LABELS.to_csv(tmp_path / "labels.csv", index=False)
    return {"path": tmp_path / "rows", "files": {"labels": str(tmp_path / "labels.csv")}}


@pytest.mark.parametrize(
    "query",
    [
        JOIN,
        "select data.*, y from labels join data using (id) where x > 0.5 and y in ('yes', 'maybe') -- a remark",
        "select *, x - lag(x) over (order by ts) as step from data",
        "select id, ts + interval 1 day as ts from data",
        "select id, strftime(ts, '%Y/%m/%d %H:%M') as ts from data",
        "select a.*, b.x as before from data a join data b on a.id = b.id + 4",
        "select *, (select count(*) from data) as total, x - (select avg(x) from data) as centred from data",
    ],
)
def test_windows_hold_what_the_query_gives(lake, query):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("data", ROWS).register("labels", LABELS)
        expected = database.sql(query).df().sort_values("id")
    days = pd.to_datetime(expected.pop("ts")).dt.day
    with file_source(**lake, query=query) as source:
        assert [moment.day for moment in source.time_range()] == [days.min(), days.max()]
        for at in days.unique():
            found = pd.DataFrame(rows_of(source, day(at))).sort_values("id").drop(columns="ts")
            assert found.to_csv(index=False) == expected[days == at].to_csv(index=False)


def test_a_join_decodes_only_the_windows_files_and_columns(lake, monkeypatch):
    with file_source(**lake, query=JOIN, label="y") as source:
        files, asked = source._table._tables["data"], []
        scan = files.scan
        monkeypatch.setattr(files, "scan", lambda *request: asked.append(request) or scan(*request))
        assert source.count(day(4)) == (4, 1)
    assert [(window, set(names)) for window, names in asked] == [(day(4), {"id", "ts"})]


def test_the_time_may_come_from_the_other_file(tmp_path, lake):
    settings = {"path": lake["files"]["labels"], "files": {"rows": str(lake["path"])}, "zone": "Asia/Tokyo"}
    with file_source(**settings, query="select * from data join rows using (id)", where="y = 'yes'") as source:
        assert source.time_range() == (utc(2023, 12, 31, 21), utc(2024, 1, 3, 3))


def test_rows_without_a_time_and_stray_words(tmp_path):
    lines = [f"2024-01-01,{at}.5" for at in range(200)]
    (tmp_path / "a.csv").write_text("\n".join(["ts,x", *lines, "2024-01-02,broken", ",1", ",-1"]))
    with file_source(tmp_path / "a.csv", query="select * from data where x is null or x > 0") as source:
        assert rows_of(source, day(2))["x"] == [None]
        assert source.skipped_rows() == [SkippedRows("no_time", 1)]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("query", ["select * from data", "select ts, d.Alias, y from data d where y >= 0"])
def test_a_word_in_a_column_that_the_query_passes_on_is_scored_as_without_a_query(tmp_path, suffix, query):
    random = np.random.default_rng(0)
    (folder := tmp_path / "rows").mkdir()
    for at in (1, 2, 3):
        rows = pd.DataFrame({"ts": f"2024-01-0{at}", "alias": random.normal(size=300), "y": np.arange(300) % 2})
        rows["alias"] = rows["alias"].astype(str).mask(rows.index < 9, "broken") if at == 3 else rows["alias"]
        getattr(rows, f"to_{suffix}")(folder / f"{at}.{suffix}", index=False)

    def scores(as_of, **source):
        source |= {"path": str(folder), "time": "ts", "label": "y"}
        history = {"url": f"sqlite:///{tmp_path}/{len(source)}.db"}
        return run(
            Monitor(name="m", source=source, windows={"every": "1d"}, history=history), as_of, select=False
        ).scores

    for as_of in ("2024-01-03", "2024-01-04"):
        pd.testing.assert_frame_equal(found := scores(as_of, query=query), scores(as_of))
    assert found.loc["alias", ["status", "unreadable_rows"]].tolist() == ["type_changed", 9]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select * from label", r"label does not exist.*on data, labels"),
        ("select ts, z from data", '"z" not found'),
        ("select ts, x, x from data", "more than one column named 'x'"),
        ("select * from '{labels}'", "cannot be applied"),
        ("copy data to '{labels}'", "one SELECT"),
        ("select x from data", r"source\.time: There is no column 'ts'"),
    ],
)
def test_a_wrong_query_is_explained(lake, query, message):
    with pytest.raises(SettingsError, match=message):
        read_file(**lake, query=query.format(**lake["files"]))


def test_an_error_in_a_file_keeps_its_kind(tmp_path):
    ROWS.to_parquet(tmp_path / "a.parquet")
    with file_source(tmp_path / "a.parquet", query="from data") as source:
        assert source.schema
        (tmp_path / "a.parquet").unlink()
        with pytest.raises(InputError, match="is gone"):
            rows_of(source)


def test_further_files_lie_beside_the_monitor_and_move_with_it(tmp_path):
    monitors = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        source = f"{{path: rows, time: ts, query: from data, files: {{y: y.csv}}, credentials: {{K: {folder.name}}}}}"
        (folder / "m.yaml").write_text(f"{{name: m, windows: {{every: 1d}}, source: {source}}}")
        monitors.append(Monitor.from_yaml(folder / "m.yaml"))
    assert monitors[0].source.files == {"y": str(tmp_path / "a/y.csv")}
    assert monitors[0].settings_key == monitors[1].settings_key
    assert "credentials" not in monitors[0].public_settings()["source"]
