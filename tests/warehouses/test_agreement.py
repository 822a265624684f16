"""The engines' own suite, on the warehouses of this folder's fixtures."""

import pyarrow as pa
import pytest

from tests.engines.conftest import counted_remotely  # noqa: F401
from tests.engines.test_agreement import *  # noqa: F403
from tests.engines.test_agreement import FIRST, SECOND, assert_same_comparisons, awkward_columns, rows
from tests.engines.test_rules import *  # noqa: F403

del test_too_many_classes_or_segment_values_are_refused  # noqa: F821 (it is for PostgreSQL alone)
del test_features_that_one_result_has_no_room_for_are_counted_alike  # noqa: F821 (it is for row stores)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_rows_that_are_fetched_are_counted_alike(jobs, place, zone):
    table = rows(60, y=["yes", "no", None], **awkward_columns(place))
    table = table.set_column(0, "ts", table["ts"].cast(pa.timestamp("us", zone)))
    there, here = jobs(table, engine="local", features={"categorical": "code_*"})
    assert_same_comparisons(there.engine.compare([FIRST], SECOND), here.engine.compare([FIRST], SECOND))
    assert there.source.counts([FIRST, SECOND]) == [(60, 40), (60, 40)]
    assert (there.source.time_range(), there.source.skipped_rows()) == (here.source.time_range(), [])
