"""Rows that are written between the statements of one reading."""

import itertools
from datetime import UTC, datetime

import pyarrow as pa
import pytest
import sqlalchemy as sa

from fsops.engines.sql.remote import Part
from fsops.errors import UnavailableError
from fsops.profiles.bins import Bins, CategoryBins
from fsops.profiles.classes import Classes
from fsops.windows import Window

DAY = Window(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC))
ROWS = pa.table({"ts": [datetime(2024, 1, 1, 12)] * 100, "y": [0, 1] * 50, "x": range(100), "shop": ["a"] * 100})
ADD = "INSERT INTO stored SELECT n0, {label}, n2, '{shop}' FROM stored WHERE n2 = 0 LIMIT 1"


def write_before_counting(job, statements):
    count = job.engine.count

    def write_and_count(*arguments):
        if statement := next(statements, None):
            with sa.create_engine(job.monitor.source.url, poolclass=sa.NullPool).begin() as connection:
                connection.exec_driver_sql(statement)
        return count(*arguments)

    job.engine.count = write_and_count


@pytest.mark.parametrize("place", ["postgres", "sqlite"])
@pytest.mark.parametrize(
    ("statement", "classes"),
    [
        (ADD.format(label=2, shop="b"), {"0": 50, "1": 50, "2": 1}),
        ("UPDATE stored SET n1 = 7 WHERE n2 < 10", {"0": 45, "1": 45, "7": 10}),
    ],
)
def test_a_class_that_arrives_is_counted_as_one(jobs, statement, classes):
    job, _ = jobs(ROWS, segments="shop")
    write_before_counting(job, iter([statement]))
    found = job.engine.compare([], DAY)
    whole = found.pop(None)
    assert dict(zip(whole.bins.classes.names, whole.current.rows[:-1], strict=True)) == classes
    assert sum(part.current.labelled_rows for part in found.values()) == whole.current.total_rows


@pytest.mark.parametrize("place", ["sqlite"])
def test_a_trickle_of_late_rows_is_counted_but_ever_new_classes_are_not(jobs):
    job, _ = jobs(ROWS)
    write_before_counting(job, itertools.repeat(ADD.format(label=1, shop="a")))
    assert job.engine.compare([], DAY)[None].current.labelled_rows == 101
    write_before_counting(job, (ADD.format(label=label, shop="a") for label in itertools.count(2)))
    with pytest.raises(UnavailableError, match="kept changing"):
        job.engine.compare([], DAY)


@pytest.mark.parametrize("place", ["sqlite"])
def test_a_window_that_is_emptied_is_empty(jobs):
    job, _ = jobs(ROWS)
    write_before_counting(job, iter(["DELETE FROM stored"]))
    assert job.engine.compare([], DAY) == {}


def test_no_engine_counts_an_unknown_class_as_unlabelled(jobs):
    job, _ = jobs(ROWS)
    with pytest.raises(UnavailableError, match="kept changing"):
        job.engine.count(job.source.within([DAY]), {None: Part(Bins({"shop": CategoryBins(("a",))}, Classes(("0",))))})
