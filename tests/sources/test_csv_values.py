"""A column of numbers never becomes categories because of how it was saved."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsops.data.spelling import Spelling
from fsops.errors import InputError, SettingsError
from fsops.sources.files import csv_file
from tests.support.files import ALL_TIME, file_source, read_file, types_of


def write(folder, delimiter=",", **columns):
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("2024-01-25", *row) for row in zip(*columns.values(), strict=True)]
        csv.writer(file, delimiter=delimiter).writerows([("ts", *columns), *rows])
    return folder / "rows.csv"


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-0.25"],
        ["1234,5", "-0,25"],
        ["1,234.50", "-.25"],
        ["1.234,50", "-0,25"],
        ["1 234,5", "\u22120,25"],
        ["1\u202f234,5", "0,25-"],
        ["1'234.5", "(0.25)"],
        ["$1,234.50", "-$0.25"],
        ["1.234,50\xa0€", "-0,25 EUR"],
        ["123450%", "-25 %"],
        ["+1.2345E+03", "-2.5e-1"],
        ['="1234.5"', "'-0.25"],
        ['"1234.5"', "'-0.25'"],
        ["１２３４．５", "-０．２５"],
        ["1234.5 kg", "-0.25kg"],
        [" 1234.5 ", "\t-0.25"],
    ],
)
def test_spellings_of_numbers(tmp_path, cells):
    assert read_file(write(tmp_path, x=cells))["x"] == [1234.5, -0.25]


@given(st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=20), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_numbers_come_back_exactly(tmp_path_factory, numbers, marks):
    cells = [f"{number:,}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert read_file(write(tmp_path_factory.getbasetemp(), ";", x=cells))["x"] == list(map(float, numbers))


@pytest.mark.parametrize(("delimiter", "cell"), [(";", "1.234"), (";", "1,234"), (",", "1,234")])
def test_a_number_with_two_readings_is_refused_until_the_mark_is_set(tmp_path, delimiter, cell):
    path = write(tmp_path, delimiter, x=[cell, "12"])
    with pytest.raises(InputError, match=rf"'x' holds '{cell}', which may be .*source\.csv\.decimal"):
        read_file(path)
    assert read_file(path, csv={"decimal": cell[1]})["x"] == [1.234, 12]
    assert read_file(path, csv={"decimal": "," if cell[1] == "." else "."})["x"] == [1234, 12]


def test_other_values_or_columns_settle_the_decimal_mark(tmp_path):
    assert read_file(write(tmp_path, ";", x=["1.234", "0.123"]))["x"] == [1.234, 0.123]
    assert read_file(write(tmp_path, ";", x=["1.234", "12"], y=["0,5", "1"]))["x"] == [1234, 12]
    assert read_file(write(tmp_path, ",", x=["1.234", "12"]))["x"] == [1.234, 12]


@pytest.mark.parametrize("mark", ["", " ", "NA", "n/a", "NULL", "null", "None", "?", "-", ".", "#DIV/0!", "\\N"])
def test_usual_marks_are_missing_among_numbers(tmp_path, mark):
    assert read_file(write(tmp_path, x=[mark, mark, "7"]))["x"] == [None, None, 7]


def test_country_na_is_a_value_and_declared_codes_differ(tmp_path):
    path = write(tmp_path, country=["NA", "DE", ""], code=["01234", "1234", "1234"], x=["NA", "1", "2"])
    rows = read_file(path, features={"categorical": "code"})
    assert (rows["country"], rows["code"], rows["x"]) == (["NA", "DE", None], ["01234", "1234", "1234"], [None, 1, 2])


def test_words_that_may_be_categories_stay_unless_the_file_writes_missing_so(tmp_path):
    words = ["None", "null", "?", "N/A", "gold"]
    assert read_file(write(tmp_path, tier=words))["tier"] == ["None", "null", "?", None, "gold"]
    assert read_file(write(tmp_path, tier=words, x="1234?"))["tier"] == ["None", "null", None, None, "gold"]
    assert read_file(write(tmp_path, y=["NA", "+", "-"]), label="y")["y"] == [None, "+", "-"]


def test_sentinels_are_compared_as_numbers_and_may_be_set_by_column(tmp_path):
    path = write(tmp_path, ";", x=["-200,0", "1,5", "n.d."], y=["-200", "999", "3"])
    rows = read_file(path, csv={"missing": [-200, "n.d."]})
    assert (rows["x"], rows["y"]) == ([None, 1.5, None], [None, 999, 3])
    assert read_file(path, csv={"missing": {"y": [999]}})["y"] == [-200, None, 3]
    with pytest.raises(SettingsError, match="no column 'z'"):
        read_file(path, csv={"missing": {"z": [1]}})


def test_a_stray_word_leaves_the_column_numeric_and_reaches_scoring(tmp_path):
    path = write(tmp_path, ";", x=["1,5", "oops", "2", ""])
    assert types_of(path) == {"x": "double"}
    assert read_file(path)["x"] == ["1.5", "oops", "2", None]


def test_numbers_outnumbered_by_one_word_are_still_numbers(tmp_path):
    assert types_of(write(tmp_path, x=["below limit"] * 90 + [f"0.{n}" for n in range(10)])) == {"x": "double"}


def test_types_follow_the_whole_file_not_its_first_block(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_BYTES", 256)
    path = write(tmp_path, ";", x=["1"] * 99 + ["2,5"], late=[""] * 99 + ["word"], big=[2**53 + 1] * 100)
    assert types_of(path) == {"x": "double", "late": "string", "big": "int64"}
    rows = read_file(path)
    assert (rows["x"][-2:], rows["late"][-2:], rows["big"][0]) == ([1, 2.5], [None, "word"], 2**53 + 1)


def test_booleans_dates_and_named_quantities_get_the_types_that_parquet_would_have(tmp_path):
    path = write(tmp_path, flag=["TRUE", "false"], term=["36 months", "60 months"], born=["1/2/1990", "unknown"])
    with file_source(path) as source:
        assert list(map(str, source.schema.types[1:])) == ["bool", "string", "timestamp[us, tz=UTC]"]
        assert next(source.read(ALL_TIME, ["flag"]))["flag"].to_pylist() == [True, False]


def test_an_unnamed_first_column_is_a_row_number(tmp_path):
    (tmp_path / "rows.csv").write_text(",ts,x\n0,2024-01-25,5\n")
    with file_source(tmp_path / "rows.csv") as source:
        assert source.primary_key == ["column_1"]


def test_the_source_tells_how_its_numbers_are_written(tmp_path):
    path = write(tmp_path, ";", x=["1,5 kg", "2,5 kg"], flag=["true", "false"], city="ab")
    with file_source(path, csv={"missing": {"x": [-200]}}) as source:
        assert source.spellings == {"x": Spelling(",", "kg", (-200,)), "flag": Spelling()}


def test_few_values_with_a_word_are_categories_but_many_with_a_stray_one_are_numbers(tmp_path):
    columns = {
        "few": ["0", "1"] * 149 + ["1", "2+"],
        "many": [*map(str, range(60))] * 5,
        "steady": ["x", *range(59)] * 5,
    }
    columns["many"][0] = "oops"
    assert types_of(write(tmp_path, **columns)) == {"few": "string", "many": "int64", "steady": "string"}


def test_na_is_a_value_only_among_two_letter_codes_or_where_declared(tmp_path):
    path = write(tmp_path, x=["NA", 1], wind=["NA", "NNE"], size=["NA", "S"], plan=["NA", "pro"], y=["NA", "EU"])
    rows = read_file(path, label="y", features={"categorical": "plan"})
    assert [rows[name][0] for name in ("x", "wind", "size", "plan", "y")] == [None, None, None, "NA", "NA"]


@pytest.mark.parametrize("classes", [["None", "Severe"], ["-", "+"], ["None", "Mild", "Severe"]])
def test_a_stray_mark_among_numbers_erases_no_class(tmp_path, classes):
    labels = classes * 20
    path = write(tmp_path, y=labels, x=[classes[0], *range(len(labels) - 1)])
    assert read_file(path, label="y")["y"] == labels


def test_amounts_in_two_currencies_are_not_one_column_of_numbers(tmp_path):
    path = write(tmp_path, one=["$12", "$13", "14"], two=["$12", "€12", "$13"])
    assert types_of(path) == {"one": "int64", "two": "string"}


def test_booleans_may_be_spelt_as_words_and_as_bits(tmp_path):
    assert read_file(write(tmp_path, y=["0", "1", "False", "True", ""]))["y"] == [False, True, False, True, None]


def test_a_folder_names_what_it_passes_over(tmp_path):
    for name in ("site=a.com", "site=b.tmp"):
        (tmp_path / name).mkdir()
        write(tmp_path / name, x=[1])
    for name in ("README.txt", "more.txt"):
        (tmp_path / name).write_text("ts,x\n2024-01-25,1\n")
    assert read_file(tmp_path)["site"] == ["a.com"]
    with file_source(tmp_path) as source:
        assert [(each.rows, each.example) for each in source.skipped_rows()] == [(2, "more.txt")]
