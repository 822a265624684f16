"""Samples that are kept between runs change no result, and outlive the source's rows."""

import pandas as pd
import pytest

import fsops
from tests.support.tables import daily_monitor, daily_rows

ROWS = daily_rows(days=12, rows=600).assign(wait=lambda rows: pd.to_timedelta(rows.index % 7, "min"), void=None)


def monitor(folder, rows=ROWS, *, samples=True, **sections):
    folder.mkdir(exist_ok=True)
    plain = daily_monitor(folder, rows, **{"selection": {"max_rows": 2000}, "windows": {"lookback": 3}} | sections)
    history = plain.history.model_copy(update={"samples": str(folder / "samples") if samples is True else samples})
    return plain.model_copy(update={"history": history})


def files(folder):
    return sorted((folder / "samples/shop").iterdir())


def selections(folder, days, rows_on=lambda day: ROWS, **options):
    return [fsops.run(monitor(folder, rows_on(day), **options), f"2024-01-{day:02}").selection for day in days]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return selections(tmp_path_factory.mktemp("plain"), [7, 8, 9], samples=None)


def test_a_source_that_keeps_two_windows_gives_the_results_of_one_that_keeps_all(tmp_path, expected):
    def rows_on(day):
        return ROWS if day == 7 else ROWS[ROWS.ts.dt.day >= day - 2]

    assert selections(tmp_path, [7, 8, 9], rows_on) == expected
    assert [file.name[:8] for file in files(tmp_path)] == ["20240105", "20240106", "20240107", "20240108"]


def test_a_sample_that_is_lost_or_cut_short_is_drawn_again_and_other_files_stay(tmp_path, expected):
    selections(tmp_path, [7])
    lost, cut, _ = files(tmp_path)
    whole = cut.read_bytes()
    lost.unlink()
    cut.write_bytes(whole[:-100])
    (theirs := cut.with_name("notes.parquet")).touch()
    assert selections(tmp_path, [8]) == expected[1:2]
    assert (lost.exists(), cut.read_bytes() == whole, theirs.exists()) == (True, True, True)


@pytest.mark.parametrize("windows", [{"lookback": 3}, {"lookback": 3, "label_delay": "1d"}], ids=str)
def test_a_sample_follows_its_window_when_rows_come_late_or_are_mended(tmp_path, windows):
    late = ROWS[(ROWS.ts.dt.day != 6) | (ROWS.index % 3 > 0)]
    wrong = late.assign(strong=late.strong.mask(late.ts.dt.day == 5, late.noise))

    def life(folder, samples):
        for rows, day in ((wrong, 7), (late, 6), (late, 7), (ROWS, 8)):
            result = fsops.run(monitor(folder, rows, samples=samples, windows=windows), f"2024-01-{day:02}")
        return result.selection

    assert life(tmp_path / "with", True) == life(tmp_path / "without", None)


def test_a_store_that_cannot_be_written_stops_no_run_and_is_noted(tmp_path, expected):
    (tmp_path / "a file").touch()
    result = fsops.run(monitor(tmp_path, samples=str(tmp_path / "a file")), "2024-01-07")
    assert result.selection == expected[0]
    assert "Check history.samples" in result.notes[0]
