"""However a CSV file was saved, it gives the rows of the clean one, or an error that names the cause."""

import bz2
import gzip
import lzma
import zipfile

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pytest

from fsops.errors import InputError, SettingsError
from tests.support.files import read_file, utc

CLEAN = "ts,price,city\n2024-01-25,1.5,Köln\n2024-01-26,,New York\n2024-01-27,-3.25,\n"
ROWS = {
    "ts": [utc(2024, 1, 25), utc(2024, 1, 26), utc(2024, 1, 27)],
    "price": [1.5, None, -3.25],
    "city": ["Köln", "New York", None],
}
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": 'Prices, by city\n\n"Exported\ntoday"\n' + CLEAN,
    "hundreds of comments and empty lines": "# a remark\n\n" * 300 + HEADER + "\n" * 300 + BODY,
    "padded titles": "Prices,,\nExported,today,\n,,\n" + CLEAN,
    "excel's hint": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "delimiter after the header only": f"{HEADER},\n{BODY}",
    "delimiter after the rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "padded cells": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("Köln\n", f"Köln\n\ufeff{HEADER}\n"),
    "remarks below": CLEAN + "(3 rows)\n# by hand, on Monday\n",
    "row of units": f"{HEADER}\n,EUR,\n{BODY}",
    "row of sums": CLEAN + "Total,-1.75,\n",
    "split accents and no-break spaces": CLEAN.replace("ö", "o\u0308").replace(" ", "\xa0"),
    "R's missing mark": CLEAN.replace(",,", ",NA,").replace(",\n", ",NA\n"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", **csv):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(tmp_path / name, csv=csv)

    return read


@pytest.mark.parametrize("way", SAVED)
def test_gives_the_rows_of_the_clean_file(read, way):
    assert read(SAVED[way]) == ROWS


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_and_cut_ones_refused(read, suffix, pack):
    assert read(pack(CLEAN.encode()), f"rows.csv.{suffix}") == ROWS
    with pytest.raises(InputError, match="whole"):
        read(pack(CLEAN.encode())[:-20], f"rows.csv.{suffix}")


def test_a_zip_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.zip", "w") as archive:
        archive.writestr("rows.csv", CLEAN)
    assert read_file(tmp_path / "rows.zip") == ROWS
    with zipfile.ZipFile(tmp_path / "rows.zip", "a") as archive:
        archive.writestr("more.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        read_file(tmp_path / "rows.zip")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_a_setting_and_never_guessed(read, encoding):
    with pytest.raises(InputError, match=r"not utf-8 text.*source\.csv\.encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding) == ROWS


def test_arrow_never_reads_ahead_through_python(read, monkeypatch):
    """Its thread would abort a process that exits on a bad row."""
    given, real = [], arrow_csv.open_csv
    monkeypatch.setattr(
        arrow_csv, "open_csv", lambda *args: given.append((type(args[0]), args[1].encoding)) or real(*args)
    )
    assert read(lzma.compress(CLEAN.encode("cp1252")), "rows.csv.xz", encoding="cp1252") == ROWS
    assert given == [(pa.OSFile, "utf8")]


def test_a_wrong_byte_far_down_names_the_encoding_too(read):
    with pytest.raises(InputError, match=r"source\.csv\.encoding"):
        read(b"ts,city\n" + b"2024-01-01,Bonn\n" * 5000 + "2024-01-01,Köln\n".encode("cp1252"))


def test_a_missing_header_is_named_and_can_be_declared(read, tmp_path):
    with pytest.raises(InputError, match=r"line 1: The header is missing.*source\.csv\.header"):
        read(BODY)
    rows = read_file(tmp_path / "rows.csv", time="column_1", csv={"header": False})
    assert rows == dict(zip(["column_1", "column_2", "column_3"], ROWS.values(), strict=True))


def test_a_single_row_is_not_taken_for_a_header_without_rows(read):
    with pytest.raises(InputError, match="The header is missing"):
        read(BODY.splitlines()[0])


def test_a_sparse_or_very_long_first_row_is_not_lost(read, tmp_path):
    assert len(read(f"ts,text\n2024-01-25,{'x' * 200_000}\n")["text"][0]) == 200_000
    (tmp_path / "rows.csv").write_text("Title\n2024-01-25,,,\n2024-01-26,1,2,3\n")
    assert read_file(tmp_path / "rows.csv", time="column_1", csv={"header": False})["column_2"] == [None, 1]


def test_numbers_may_be_names(read):
    assert list(read("ts,0,1,2020\n2024-01-25,5,6,7\n")) == ["ts", "0", "1", "2020"]


def test_a_repeated_name_is_refused_not_renamed(read):
    with pytest.raises(InputError, match="more than one column named 'x'"):
        read("ts,x,x\n2024-01-25,1,2\n")


def test_settings_settle_the_delimiter_and_the_lines_above(read):
    with pytest.raises(InputError, match=r"one column only.*source\.csv\.delimiter"):
        read(CLEAN.replace(",", "^"))
    assert read(CLEAN.replace(",", "^"), delimiter="^") == ROWS
    assert read("ts,unit,place\n" + CLEAN, skip_rows=1) == ROWS
    with pytest.raises(SettingsError, match="one ASCII character"):
        read(CLEAN, delimiter="::")


@pytest.mark.parametrize("row", ["2024-01-28,1,Washington, DC", "2024-01-28,1", "2024-01-28;1;Bonn"])
def test_a_row_of_another_width_is_named(read, row):
    with pytest.raises(InputError, match=f"row 5, has . fields where the others have 3: '{row}'"):
        read(f"{CLEAN}{row}\n")


def test_an_unclosed_quote_does_not_swallow_rows(read):
    with pytest.raises(InputError, match="quote before 'Bonn' is not closed"):
        read(f'{CLEAN}2024-01-28,1,"Bonn\n{BODY}')
    assert read(f'{CLEAN}2024-01-28,1,"one,\ntwo\nthree\nfour"\n')["city"][-1] == "one,\ntwo\nthree\nfour"


@pytest.mark.parametrize("content", ["", "\n\n", HEADER])
def test_a_file_without_rows_says_so(read, content):
    with pytest.raises(InputError, match="holds no rows"):
        read(content)


@pytest.mark.parametrize("names", [("1", "2", "5"), ('"Mazda"', '"Fiat"', '"Volvo"')])
def test_row_names_need_no_field_in_the_header(read, names):
    body = "".join(f"{name},{line}\n" for name, line in zip(names, BODY.splitlines(), strict=True))
    rows = read(f"{HEADER}\n{body}")
    assert (len(rows.pop("column_1")), rows) == (3, ROWS)


def test_a_header_that_lacks_its_last_name_is_not_shifted(read):
    with pytest.raises(InputError, match="The header has 3 fields, but the rows below have 4"):
        read("id,ts,x\n1,2024-01-25,5,6\n2,2024-01-26,7,8\n")


@pytest.mark.parametrize("rows_above", [0, 1, 500])
def test_an_overlong_row_names_the_limit(read, rows_above):
    with pytest.raises(InputError, match="past the limit of 4 MB"):
        read(
            ("ts,text\n" + "2024-01-25,a\n" * rows_above if rows_above else "")
            + "2024-01-25,"
            + "x" * 10_000_000
            + "\n"
        )
