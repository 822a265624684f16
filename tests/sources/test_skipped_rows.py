"""Every row is in a window, or refused, or counted with its reason."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsops.errors import InputError
from fsops.sources import open_source
from fsops.sources.base import SkippedRows, describe_skipped
from tests.support.files import ALL_TIME, day, file_source, rows_of, utc
from tests.support.warehouses import KINDS, Warehouse

DAYS = ["2024-01-01", "2024-01-02", "2024-01-02"]
SPAN = (utc(2024, 1, 1), utc(2024, 1, 2))
WORDS = ["N/A", "#N/A", "unknown", "-", "NULL", "0000-00-00", "0000-00-00 00:00:00", "9999-99-99", "0"]
DATES = ["0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "2099-12-31", "9999-12-31"]


@pytest.fixture(params=["csv", "parquet"])
def save(request, tmp_path):
    def save(times):
        path = tmp_path / f"rows.{request.param}"
        getattr(pd.DataFrame({"ts": times, "x": 1}), f"to_{request.param}")(path, index=False)
        return path

    return save


@pytest.fixture(params=KINDS)
def warehouse(request):
    return Warehouse(request.param, request)


def counted(source):
    return {skipped.reason: skipped.rows for skipped in source.skipped_rows()}


@pytest.mark.parametrize("placeholder", WORDS + DATES)
def test_files_count_placeholders_and_rows_without_a_time(save, placeholder):
    with file_source(save([placeholder, *DAYS, None, placeholder])) as source:
        assert source.skipped_rows() == [SkippedRows("no_time", 1), SkippedRows("placeholder_time", 2, placeholder)]
        assert (source.time_range(), source.count(day(2))[0]) == (SPAN, 2)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*DAYS, *WORDS, *DATES, None])), st.integers(1, 4))
def test_each_row_of_several_files_is_in_a_window_or_counted(tmp_path_factory, times, files):
    rows, found = pd.DataFrame({"ts": [*DAYS, *times], "x": 1}), []
    for kind in ("csv", "parquet"):
        folder = tmp_path_factory.mktemp(kind)
        for part in range(files):
            getattr(rows[part::files], f"to_{kind}")(folder / f"{part}.{kind}", index=False)
        with file_source(folder) as source:
            found.append({**counted(source), "read": source.count(day(1))[0] + source.count(day(2))[0]})
    assert found[0] == found[1]
    assert (sum(found[0].values()), found[0]["read"]) == (len(rows), rows.ts.isin(DAYS).sum())


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Asia/Tokyo"])
def test_timestamps_at_the_ends_of_the_calendar_are_placeholders(save, zone):
    times = pd.Series([*DAYS, *DATES[1:], "9999-12-31 23:59:59", None], dtype="datetime64[us]")
    with file_source(save(times), zone) as source:
        assert counted(source) == {"no_time": 1, "placeholder_time": 7}
        assert source.time_range()[1].year == 2024


@pytest.mark.parametrize("times", [["1970-01-01", "1970-02-01"], ["1950-06-01", "1970-01-01", "2000-01-01"]])
def test_a_default_date_among_other_rows_is_real(save, times):
    with file_source(save(times)) as source:
        assert (source.skipped_rows(), f"{source.time_range()[0]:%F}") == ([], times[0])


@pytest.mark.parametrize(
    "line",
    [
        *("# by hand", "// by hand, on Monday", "-- a, b, c, d, e", "% x, y, z, w", "(2 rows)", "Total,3", "-----"),
        *("Total,3,,", "Source: the shop,,,", ",,,", "Exported,2024-01-05", "HEADER", "2 rows selected,,,"),
        "Checked by,Ann,today,",
    ],
)
@pytest.mark.parametrize(("header", "row"), [("ts,x,y,z", "2024-01-25,1,2,3"), ("x,y,ts,z", "1,2,2024-01-25,3")])
def test_lines_that_are_no_rows_are_counted_and_change_no_type(tmp_path, line, header, row):
    line = line.replace("HEADER", header)
    (tmp_path / "rows.csv").write_text("\n".join([header, row, line, "", row, row]))
    with file_source(tmp_path / "rows.csv") as source:
        assert source.skipped_rows() == [SkippedRows("not_a_row", 1, line)]
        assert [batch["x"].to_pylist() for batch in source.read(ALL_TIME, ["x"])] == [[1, 1, 1]]


@pytest.mark.parametrize("mark", ["#", "# ", "//", "%", "--"])
def test_a_damaged_row_is_no_comment_whatever_it_starts_with(tmp_path, mark):
    rows = [f"{mark}1,2024-01-25,Rome", f"{mark}2,2024-01-25,Rome"]
    (tmp_path / "rows.csv").write_text("\n".join(["order,ts,city", *rows]))
    with file_source(tmp_path / "rows.csv") as source:
        assert (source.count(ALL_TIME)[0], source.skipped_rows()) == (2, [])
    (tmp_path / "rows.csv").write_text("\n".join(["order,ts,city", *rows, f"{mark}3,2024-01-25,Salem, OR"]))
    with file_source(tmp_path / "rows.csv") as source, pytest.raises(InputError, match="has 4 fields"):
        source.count(ALL_TIME)


@pytest.mark.parametrize(
    ("dtype", "days", "placeholders"),
    [
        ("DATE", DAYS, ["1900-01-01", "9999-12-31", "9999-12-31"]),
        ("TEXT", DAYS, ["N/A", "0000-00-00", "1970-01-01"]),
        ("TEXT", ["1 Jan 2024", "2 Jan 2024", "2 Jan 2024"], ["N/A", "0000-00-00", "31 Dec 9999"]),
        ("INTEGER", [20240101, 20240102, 20240102], [19000101, 99991231, 99999999]),
        ("INTEGER", [20240101, 20240102, 20240102], [0, 0, -1]),
    ],
)
def test_databases_count_them_too(warehouse, dtype, days, placeholders):
    warehouse.create({"ts": f"{dtype} NULL"}, [(value,) for value in [*days, *placeholders, None]])
    source = open_source(warehouse.monitor())
    assert counted(source) == {"no_time": 1, "placeholder_time": 3}
    assert (source.time_range(), source.count(day(2))[0]) == (SPAN, 2)
    source.close()


@pytest.mark.parametrize(
    ("warehouse", "dtype", "never"),
    [("postgres", "TIMESTAMPTZ", "infinity"), ("duckdb", "DATE", "-infinity"), ("mariadb", "DATETIME", "0000-00-00")],
    indirect=["warehouse"],
)
def test_a_database_may_have_its_own_value_for_no_time(warehouse, dtype, never):
    warehouse.create({"ts": dtype}, [(value,) for value in [*DAYS, never]])
    source = open_source(warehouse.monitor())
    (skipped,) = source.skipped_rows()
    assert (skipped.reason, skipped.rows, skipped.example[: len(never)]) == ("placeholder_time", 1, never)
    source.close()


def test_a_source_may_have_no_time_at_all(save):
    with file_source(save([None, "N/A"])) as source:
        assert (source.time_range(), source.count(day(1))) == (None, (0, 0))
        assert counted(source) == {"no_time": 1, "placeholder_time": 1}


@pytest.mark.parametrize("time", ["ts", ""])
def test_comments_above_the_header_may_be_many_and_as_wide_as_it(tmp_path, time):
    (tmp_path / "rows.csv").write_text("# by Ann, on Monday, v2\n" + "# a, b\n" * 5 + "ts,x,y\n2024-01-25,1,2\n")
    with file_source(tmp_path / "rows.csv", time=time) as source:
        assert source.schema.names == ["ts", "x", "y"]


@pytest.mark.parametrize("stray", ["2024-1-3", "2024-01-3", "2024-01-03 7:05", "2024-01-02 11:05 PM -0500"])
def test_text_in_a_looser_spelling_is_read_wherever_it_sorts(warehouse, stray):
    warehouse.create({"ts": "TEXT"}, [("2023-01-01",), ("2024-01-03",), (stray,), ("2025-01-01",)])
    source = open_source(warehouse.monitor())
    assert (source.count(day(3))[0], source.skipped_rows()) == (2, [])
    source.close()


@pytest.mark.parametrize("stray", ["2024-25-03", "2024/01/03", "03.01.2024", "soon"])
def test_text_that_is_no_date_like_the_others_is_refused(warehouse, stray):
    warehouse.create({"ts": "TEXT"}, [("2023-01-01",), (stray,), ("2025-01-01",)])
    source = open_source(warehouse.monitor())
    with pytest.raises(InputError, match=stray):
        source.count(day(3))
    source.close()


def test_the_sentence_gives_the_number_and_an_example_as_text():
    assert (
        describe_skipped(SkippedRows("no_time", 1500))
        == "In the source, 1,500 rows have no time, and are in no window."
    )
    assert describe_skipped(SkippedRows("not_a_row", 1, "\x1b[2J")).endswith("is left out. For example: '\\x1b[2J'.")


@pytest.mark.parametrize("footer", ["Row count:,1,,", "Total,3,7.5,", "Number of records,12345,,"])
@pytest.mark.parametrize("time", ["2024-01-01", "20240101", "1704067200"])
def test_a_footer_with_a_number_in_the_time_column(tmp_path, footer, time):
    (tmp_path / "a.csv").write_text(f"shop,ts,x,y\nNorth,{time},1.5,a\nTotal,{time},,\n{footer}\n")
    with file_source(
        tmp_path / "a.csv", time_format="epoch_s" if len(time) == 10 and time.isdigit() else None
    ) as source:
        assert rows_of(source)["shop"] == ["North", "Total"]
        assert source.skipped_rows() == [SkippedRows("not_a_row", 1, footer)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_rows_of_files_that_where_leaves_out_are_not_counted(tmp_path, kind):
    times = ["2024-01-01", "2024-01-02", None, None, None, "unknown", "9999-12-31", "1900-01-01"]
    rows = pd.DataFrame({"ts": times, "x": [1, 0, 1, 0, 0, 0, 1, 0], "on": "2024-02-01"})
    getattr(rows, f"to_{kind}")(path := tmp_path / f"a.{kind}", index=False)
    if kind == "csv":
        path.write_text(path.read_text() + ",kg,date\n")
    with file_source(path, where='x = 1 and "on" is not null') as source:
        assert source.skipped_rows() == [SkippedRows("no_time", 1), SkippedRows("placeholder_time", 1, "9999-12-31")]
        assert source.time_range() == (utc(2024, 1, 1), utc(2024, 1, 1))


@given(st.lists(st.lists(st.tuples(st.integers(0, 20), st.booleans()), min_size=1, max_size=4), min_size=1, max_size=5))
@settings(max_examples=15)
def test_the_range_under_where_is_that_of_the_rows_that_meet_it(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("rows")
    for number, rows in enumerate(files):
        times = pd.to_datetime([utc(2024, 1, at) if at else None for at, _ in rows], utc=True)
        pd.DataFrame({"ts": times, "kept": [kept for _, kept in rows]}).to_parquet(folder / f"{number}.parquet")
    days = [at for rows in files for at, kept in rows if kept]
    dated = [utc(2024, 1, at) for at in days if at]
    with file_source(folder, where="kept") as source:
        assert source.time_range() == ((min(dated), max(dated)) if dated else None)
        assert sum(each.rows for each in source.skipped_rows()) == days.count(0)
