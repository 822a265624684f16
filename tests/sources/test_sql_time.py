from datetime import UTC, datetime, timedelta

import pytest

from fsops.errors import InputError
from fsops.sources import open_source
from fsops.windows import Window
from tests.support.warehouses import KINDS, Warehouse


@pytest.fixture(params=KINDS)
def warehouse(request):
    return Warehouse(request.param, request)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def counts(warehouse, *bounds, **source):
    """Rows between each pair of bounds. Counting in the database and reading must agree on them."""
    source = open_source(warehouse.monitor(source))
    found = []
    for window in map(Window, map(utc, bounds), map(utc, bounds[1:])):
        times = [time for batch in source.read(window, ["ts"]) for time in batch["ts"].to_pylist()]
        assert all(window.start <= time < window.end for time in times)
        assert source.count(window)[0] == len(times)
        found.append(len(times))
    source.close()
    return found


def create(warehouse, dtype, values):
    names = {"mariadb": {"naive": "DATETIME(6)", "aware": "TIMESTAMP(6)"}}
    dtype = names.get(warehouse.kind, {"naive": "TIMESTAMP", "aware": "TIMESTAMPTZ"}).get(dtype, dtype)
    warehouse.create({"ts": f"{dtype} NULL"}, [(value,) for value in values])


DAYS = ("2024-01-01", "2024-01-02", "2024-01-03")


@pytest.mark.parametrize("dtype", ["naive", "TEXT"])
def test_windows_are_half_open_and_null_times_are_in_none(warehouse, dtype):
    create(warehouse, dtype, ["2024-01-01 00:00:00", "2024-01-01 23:59:59.999999", "2024-01-02 00:00:00", None])
    assert counts(warehouse, *DAYS) == [2, 1]


def test_iso_text_is_placed_rightly_in_all_its_spellings(warehouse):
    first = ["2024-01-01", "2024-01-01T23:59:59.9999999", "2024-01-02T01:00+02:00", "2024-01-02 05:29:59.9999+0530"]
    first += ["2023-12-31T19:00:00-05", "2024-01-01T23:59:59.9996Z", "2024-01-02 00:30:00 +01:00"]
    second = [
        "2024-01-02",
        "2024-01-02 00:00:00",
        "2024-01-02 00:00:00.000000",
        "2024-01-02T00:00:00",
        "2024-01-02 00:00",
    ]
    second += ["2024-01-01T12:00:00-12:00", "2024-01-02 00:00:00 UTC", "2024-01-03T13:59:59+14:00"]
    create(warehouse, "TEXT", [*first, *second, ""])
    assert counts(warehouse, *DAYS) == [len(first), len(second)]
    assert open_source(warehouse.monitor()).time_range() == (utc("2024-01-01"), utc("2024-01-02 23:59:59"))


def test_a_date_is_its_midnight_in_the_declared_zone(warehouse):
    create(warehouse, "DATE", ["2024-01-01", "2024-01-02", "2024-01-02", "2024-01-03"])
    assert counts(warehouse, *DAYS) == [1, 2]
    assert counts(warehouse, *DAYS, timezone="Europe/Berlin") == [2, 1]
    assert counts(warehouse, "2024-01-02", "2024-01-02 06:00", "2024-01-02 12:00") == [2, 0]


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_epochs_follow_their_declared_unit(warehouse, unit, per_second):
    midnight = int(utc("2024-01-02").timestamp()) * per_second
    create(warehouse, "BIGINT", [midnight - 86_400 * per_second, midnight - 1, midnight])
    assert counts(warehouse, *DAYS, time_format=f"epoch_{unit}") == [2, 1]
    assert open_source(warehouse.monitor({"time_format": f"epoch_{unit}"})).time_range() == tuple(map(utc, DAYS[:2]))


def test_spreadsheet_days_are_rounded_to_the_second(warehouse):
    create(warehouse, "FLOAT8", [45292, 45292.99998, 45292.9999999, 45293.5])
    assert counts(warehouse, *DAYS, time_format="excel") == [2, 2]


def test_an_epoch_unit_is_never_guessed(warehouse):
    create(warehouse, "BIGINT", [1_704_067_200])
    with pytest.raises(InputError, match="epoch_s"):
        counts(warehouse, *DAYS)


@pytest.mark.parametrize("dtype", ["INTEGER", "TEXT"])
def test_compact_dates_are_filtered_in_the_database(warehouse, dtype):
    create(warehouse, dtype, ["20231231", "20240101", "20240102", "20240102"])
    assert counts(warehouse, *DAYS) == [1, 2]
    assert open_source(warehouse.monitor()).time_filter.exact(Window(utc(DAYS[0]), utc(DAYS[1]))) is not None


def test_text_dates_have_one_format_for_the_whole_column(warehouse):
    create(warehouse, "TEXT", ["01/01/2024", "02/01/2024", "02/01/2024 10:00", "25/04/2024"])
    assert counts(warehouse, *DAYS) == [1, 2]
    with pytest.raises(InputError, match="more than one way"):
        counts(warehouse, *DAYS, where="ts <> '25/04/2024'")


def test_days_of_23_and_25_hours_ignore_the_zones_of_worker_and_session(warehouse, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    offset = "" if warehouse.kind == "mariadb" else "+00:00"
    hours = [datetime(2024, month, day) + timedelta(hours=n) for month, day in [(3, 30), (10, 26)] for n in range(72)]
    create(warehouse, "aware", [f"{hour}{offset}" for hour in hours])
    assert counts(warehouse, "2024-03-30 23:00", "2024-03-31 22:00", timezone="Europe/Berlin") == [23]
    assert counts(warehouse, "2024-10-26 22:00", "2024-10-27 23:00", timezone="Europe/Berlin") == [25]


def test_naive_times_in_a_repeated_or_skipped_hour_are_in_exactly_one_window(warehouse):
    create(warehouse, "naive", [f"2024-{day} 0{hour}:30:00" for day in ("03-31", "10-27") for hour in (1, 2, 3)])
    spring = [f"2024-03-31 0{hour}:00" for hour in range(3)]
    autumn = ["2024-10-26 23:00", *(f"2024-10-27 0{hour}:00" for hour in range(4))]
    assert counts(warehouse, *spring, timezone="Europe/Berlin") == [1, 2]
    assert counts(warehouse, *autumn, timezone="Europe/Berlin") == [1, 1, 0, 1]


@pytest.mark.parametrize("warehouse", ["postgres", "duckdb"], indirect=True)
def test_infinite_times_are_outside_the_time_range(warehouse):
    create(warehouse, "aware", ["-infinity", "2024-01-01 00:00:00+00", "infinity"])
    assert open_source(warehouse.monitor()).time_range() == (utc(DAYS[0]), utc(DAYS[0]))


def plan(warehouse, explain):
    source = open_source(warehouse.monitor())
    statement = source.select(["ts"], source.time_filter.covering(Window(utc(DAYS[0]), utc(DAYS[1]))))
    return str(warehouse.run(f"{explain} {source.warehouse.render(statement)}"))


@pytest.mark.parametrize("warehouse", ["sqlite"], indirect=True)
@pytest.mark.parametrize("dtype", ["TEXT", "TIMESTAMP"])
def test_the_filter_on_text_uses_an_index(warehouse, dtype):
    create(warehouse, dtype, [*DAYS, "N/A"])
    warehouse.run("CREATE INDEX by_time ON events (ts)")
    assert "INDEX by_time (ts>? AND ts<?)" in plan(warehouse, "EXPLAIN QUERY PLAN")


@pytest.mark.parametrize("warehouse", ["postgres"], indirect=True)
@pytest.mark.parametrize("dtype", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_the_filter_prunes_partitions(warehouse, dtype):
    warehouse.run(
        "SET TIME ZONE 'UTC'",
        f"CREATE TABLE events (ts {dtype}) PARTITION BY RANGE (ts)",
        "CREATE TABLE wanted PARTITION OF events FOR VALUES FROM ('2024-01-01') TO ('2024-01-02')",
        "CREATE TABLE other PARTITION OF events DEFAULT",
    )
    found = plan(warehouse, "EXPLAIN")
    assert ("wanted" in found, "other" in found) == (True, False)
