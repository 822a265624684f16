import numpy as np
import pytest

from fsops.breaks.detection import find_breaks
from fsops.breaks.onset import first_row
from fsops.data.frames import to_table
from tests.breaks.test_detection import PAST, some, summary, window

SPOILS = {
    "outage": ("temp", lambda rows: np.nan),
    "outage in half": ("sky", lambda rows: rows["sky"].mask(some(rows, 0.6))),
    "rare sentinel": ("temp", lambda rows: rows["temp"].mask(some(rows, 0.1), -999)),
    "default": ("visits", lambda rows: 3.0),
    "code book": ("sky", lambda rows: rows["sky"].str.upper()),
    "unit": ("temp", lambda rows: rows["temp"] * 1.8 + 32),
}


def onset(rows):
    (found,) = (each for each in find_breaks(summary(rows), PAST) if each.certain)
    return first_row(found, to_table(rows))


@pytest.mark.parametrize("start", [400, 900])
@pytest.mark.parametrize("fault", SPOILS)
def test_a_fault_is_traced_to_the_row_at_which_it_began(fault, start):
    (feature, spoil), rows = SPOILS[fault], window(20)
    rows[feature] = rows[feature].where(rows.index < start, spoil(rows))
    assert onset(rows) == pytest.approx(start, abs=30)


@pytest.mark.parametrize("fault", SPOILS)
def test_a_fault_in_the_whole_window_gets_no_later_start(fault):
    feature, spoil = SPOILS[fault]
    assert onset(window(20).assign(**{feature: spoil})) == (None if fault == "unit" else 0)


def test_a_steady_climb_has_no_start():
    assert onset(window(20).assign(temp=lambda rows: rows["temp"] + rows.index / 10)) is None
