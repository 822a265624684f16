"""What holds for CSV and Parquet alike, up to the scores."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import fsops
from fsops.errors import InputError, SettingsError
from fsops.sources.files.csv_file import CsvFile
from fsops.windows import Calendar, Length
from tests.support.files import ALL_TIME, day, file_source, read_file, rows_of, utc
from tests.support.tables import daily_rows

ODD_NAMES = ["order", "a b", "pct%", "a:b", "a/b", "a.b", "it's", 'say "x"', "größe", "价格", "1st", "f[0]", "{{ x }}"]
ODD_NAMES += ["n" * 300, "Age", "age"]


@pytest.fixture(params=["csv", "parquet"])
def save(request, tmp_path):
    def save(columns, name="rows"):
        path = tmp_path / "data" / f"{name}.{request.param}"
        path.parent.mkdir(exist_ok=True)
        getattr(pd.DataFrame(columns), f"to_{request.param}")(path, index=False)
        return path

    return save


def scores(folder, as_of="2024-01-03", **source):
    history = {"url": f"sqlite:///{folder / 'history.db'}"}
    source = {"time": "ts", "label": "y", **source}
    monitor = fsops.Monitor(name="shop", source=source, windows={"every": "1d", "lookback": 1}, history=history)
    return fsops.run(monitor, as_of, select=False).scores


def test_windows_are_half_open_and_null_times_belong_to_none(save):
    times = [datetime(2024, 1, 1), datetime(2024, 1, 1, 23, 59, 59, 999999), datetime(2024, 1, 2), None]
    with file_source(save({"ts": times, "y": [1, None, 0, 1]}), label="y") as source:
        assert [source.count(window) for window in (day(1), day(2), day(3), ALL_TIME)] == [
            (2, 1),
            (1, 1),
            (0, 0),
            (3, 2),
        ]
        assert source.time_range() == (utc(2024, 1, 1), utc(2024, 1, 2))


@pytest.mark.parametrize(("noon", "rows"), [(utc(2024, 3, 31, 12), 23), (utc(2024, 10, 27, 12), 25)])
def test_days_of_a_clock_change_have_23_and_25_hours(save, noon, rows):
    berlin = ZoneInfo("Europe/Berlin")
    times = pd.date_range(end=noon + pd.Timedelta(days=2), periods=96, freq="h").tz_convert(berlin)
    window = Calendar(Length.parse("1d"), berlin).containing(noon)
    for column in (times, times.tz_localize(None)):
        with file_source(save({"ts": column, "x": 1}), "Europe/Berlin") as source:
            assert source.count(window)[0] == rows


def test_odd_names_come_back_exactly(save):
    columns = {name: [at] for at, name in enumerate(ODD_NAMES)}
    rows = read_file(save({"TS": ["2024-01-01"], **columns}), where='"say ""x""" = 7 and "价格" > 0 and age = 15')
    assert rows == {"TS": [utc(2024, 1, 1)], **columns}


def test_where_applies_to_rows_counts_and_the_time_range(save):
    path = save({"ts": pd.date_range("2024-01-01", periods=4), "shop": ["a", "b", None, "b"], "x": [1, 2, 3, 4]})
    with file_source(path, "Asia/Seoul", where="SHOP <> 'a' and ts < '2024-01-04' -- not yet closed") as source:
        assert [batch.to_pydict() for batch in source.read(ALL_TIME, ["x"])] == [{"x": [2]}]
        assert source.count(ALL_TIME) == (1, 0)
        assert source.time_range() == (utc(2024, 1, 1, 15),) * 2


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("shopp = 'a'", '"shop"'),
        ("shop = ", "syntax"),
        ("true; select 1", "where"),
        ("shop in (from 'OTHER')", "disabled"),
    ],
)
def test_a_wrong_where_is_explained_and_reads_no_other_file(save, where, said):
    path = save({"ts": ["2024-01-01"], "shop": ["a"]})
    with pytest.raises(SettingsError, match=said):
        read_file(path, where=where.replace("OTHER", str(save({"shop": ["a"]}, "other"))))


def test_a_folder_or_a_pattern_is_one_table(save):
    save({"ts": ["2024-01-01"], "x": [1]}, "a")
    path = save({"extra": ["e"], "x": [2.5], "ts": ["2024-01-02"]}, "b")
    (path.parent / "README.md").write_text("Not data.")
    Path(f"{path}.bak").write_bytes(path.read_bytes())
    for location in (path.parent, path.with_stem("*")):
        with file_source(location) as source:
            assert rows_of(source) == {"ts": [utc(2024, 1, 1), utc(2024, 1, 2)], "x": [1, 2.5], "extra": [None, "e"]}
            assert (source.absent(day(1)), source.absent(day(2))) == ({"extra"}, set())


def test_a_path_that_cannot_be_read_says_why(tmp_path):
    for name in ("sales.csv", "sales.parquet", "sales.xlsx"):
        (tmp_path / name).touch()
    for path, said in [
        (tmp_path / "sale.csv", "Did you mean 'sales.csv'"),
        (tmp_path / "sales.xlsx", "Save it as CSV or Parquet"),
        (tmp_path, "both Parquet and CSV"),
        ("hdfs://bucket/sales.parquet", "on this machine"),
    ]:
        with pytest.raises((InputError, SettingsError), match=said):
            read_file(path)


def test_a_csv_file_is_parsed_once_for_all_windows(tmp_path, monkeypatch):
    parses, real = [], CsvFile.batches
    monkeypatch.setattr(CsvFile, "batches", lambda self, *rest: parses.append(self) or real(self, *rest))
    daily_rows(rows=10).sample(frac=1, random_state=0).to_csv(tmp_path / "rows.csv", index=False)
    with file_source(tmp_path / "rows.csv") as source:
        assert [len(rows_of(source, day(number))["y"]) for number in range(1, 9)] == [10] * 8
    assert len(parses) == 1


def test_rows_from_many_files_hold_no_file_open(tmp_path):
    for number in range(40):
        (tmp_path / f"{number}.csv").write_text("ts,x,shop\n2024-01-01,1,a\n")
    with file_source(tmp_path) as source:
        source.time_range()
        before = len(os.listdir("/dev/fd"))  # noqa: PTH208
        batches = list(source.read(day(1), source.schema.names))
        assert len(batches) == 40
        assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208


def test_the_source_and_the_way_of_saving_change_no_score(tmp_path):
    rows = daily_rows(days=2).assign(y=lambda rows: rows.y.map({0: "no", 1: "yes"}))
    rows.loc[::7, ["weak", "shop"]] = None
    rows.loc[::11, "y"] = None
    rows.to_parquet(tmp_path / "rows.parquet")
    expected = scores(tmp_path, path=str(tmp_path / "rows.parquet"))
    assert expected.loc["strong", "rank"] == 1

    with closing(sqlite3.connect(tmp_path / "rows.db")) as database:
        rows.to_sql("rows", database, index=False)
    typed = rows.sample(frac=1, random_state=0).iloc[:, ::-1]
    typed.loc[typed.y == "yes", "y"] = np.resize(["Yes", "yes", "yes ", "YES"], (typed.y == "yes").sum())
    typed.to_parquet(tmp_path / "typed.parquet")
    text = typed.to_csv(index=False, sep=";", decimal=",", na_rep="n/a", date_format="%d %b %Y %H:%M:%S")
    (tmp_path / "typed.csv").write_text(f"\ufeffShop report\n\n{text}", encoding="utf-8", newline="\r\n")
    for source in (
        {"url": f"sqlite:///{tmp_path / 'rows.db'}", "table": "rows"},
        {"path": str(tmp_path / "typed.parquet")},
        {"path": str(tmp_path / "typed.csv")},
    ):
        pd.testing.assert_frame_equal(scores(tmp_path, **source), expected)


def test_a_stray_word_is_type_changed_only_in_its_own_window(tmp_path):
    rows = daily_rows(days=3).astype({"weak": object})
    rows.loc[1000, "weak"] = "oops"
    rows.to_csv(tmp_path / "rows.csv", index=False)
    source = {"path": str(tmp_path / "rows.csv"), "where": "weak < 99 or weak is null"}
    assert scores(tmp_path, **source).loc["weak", "status"] == "ok"
    weak = scores(tmp_path, "2024-01-04", **source).loc["weak"]
    assert (weak["status"], weak["unreadable_rows"]) == ("type_changed", 1)


def test_reading_parquet_loads_no_other_reader(tmp_path):
    daily_rows(days=1).to_parquet(tmp_path / "rows.parquet")
    code = (
        f"import sys; from tests.support.files import read_file; read_file({str(tmp_path / 'rows.parquet')!r});"
        "print({'duckdb', 'pyarrow.dataset', 'pyarrow.csv'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_published_files_agree_with_pandas_told_everything(real_data):
    raw = real_data / "raw"
    air = pd.read_csv(raw / "AirQualityUCI.csv", sep=";", decimal=",", na_values=["-200", "-200,0"]).dropna(how="all")
    air["Date"] = pd.to_datetime(air.Date + air.Time, format="%d/%m/%Y%H.%M.%S", utc=True)
    seoul = pd.read_csv(raw / "SeoulBikeData.csv")
    seoul["Date"] = pd.to_datetime(seoul.Date, dayfirst=True, utc=True) + pd.to_timedelta(seoul.Hour, "h")
    ozone = pd.read_csv(raw / "ozone_eighthr.data", names=[f"column_{at}" for at in range(1, 75)], na_values="?")
    ozone["column_1"] = pd.to_datetime(ozone.column_1, format="%m/%d/%Y", utc=True)
    for name, expected, csv in [
        ("AirQualityUCI.csv", air.dropna(axis=1, how="all"), {"time_of_day": "Time", "missing": [-200]}),
        ("SeoulBikeData.csv", seoul, {"time_of_day": "Hour"}),
        ("ozone_eighthr.data", ozone, {"header": False}),
    ]:
        rows = pd.DataFrame(read_file(raw / name, time=expected.columns[0], csv=csv))
        pd.testing.assert_frame_equal(rows, expected, check_dtype=False)
    with pytest.raises(InputError, match="'may', which is not a date"):
        read_file(raw / "bank-additional.csv", time="month")


@pytest.mark.parametrize("month", [[1, 12, None], ["Jan", "December", None]])
def test_a_time_may_come_in_parts(save, month):
    path = save({"ts": 2024, "m": month, "d": [2, 31, 1], "h": [0, 23, 0], "min": [5, 59, 0]})
    with file_source(path, "Asia/Seoul", time_parts={"minute": "min", "hour": "h", "day": "d", "month": "m"}) as source:
        assert rows_of(source)["ts"] == [utc(2024, 1, 1, 15, 5), utc(2024, 12, 31, 14, 59)]
        assert [(skipped.reason, skipped.rows) for skipped in source.skipped_rows()] == [("no_time", 1)]
    assert read_file(path, time_parts={"month": "m"})["ts"] == [utc(2024, 1, 1), utc(2024, 12, 1)]
    with pytest.raises(SettingsError, match="names the day, but not the month"):
        read_file(path, time_parts={"day": "d"})


def test_an_hour_may_follow_a_date(save):
    path = save({"ts": pd.to_datetime(["2024-01-02"]), "h": [7]})
    assert read_file(path, time_parts={"hour": "h"})["ts"] == [utc(2024, 1, 2, 7)]


@pytest.mark.parametrize("length", ["min", "h", "D", "W", "M", "Q"])
def test_a_period_stands_for_its_start(save, length):
    periods = pd.Series(pd.period_range("2024-01-01", periods=3, freq=length)).shift()
    path = save({"ts": periods, "x": 1})
    assert read_file(path)["ts"] == periods.dropna().dt.start_time.dt.tz_localize("UTC").tolist()


def test_codes_and_placeholders_score_the_same_from_csv_and_parquet(tmp_path):
    rows = daily_rows(days=2)
    codes = {"rooms": ["0", "1", "2", "3+"], "grade": ["0"] * 9 + ["a"], "region": ["NA", "EU", None]}
    codes |= {"wind": ["N", "NNE", "SW", None], "flag": [True, False, None], "area": [*map(str, range(40)), "X"]}
    codes |= {"cohort": ["2019Q1", "2019Q2"], "opened": ["Jan-2020", "Feb-2020"]}
    rows = rows.assign(**{name: (values * 400)[: len(rows)] for name, values in codes.items()})
    rows["ts"] = rows.ts.astype(str).mask(rows.index % 50 == 0, "9999-12-31").mask(rows.index % 70 == 0, "N/A")
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    expected = scores(tmp_path, path=str(tmp_path / "rows.parquet"))
    assert set(expected.loc[list(codes), "status"]) == {"ok"}
    (tmp_path / "history.db").unlink()
    pd.testing.assert_frame_equal(scores(tmp_path, path=str(tmp_path / "rows.csv")), expected)
