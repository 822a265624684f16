"""Monitor files that are too large, and names that look like settings."""

import pytest

from fsops import Monitor
from fsops.errors import SettingsError, did_you_mean

START = "name: m\nwindows: {every: 1d}\n"
SOURCE = "source: {path: a.csv, time: ts}\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "m.yaml").write_text(START + text)
        return Monitor.from_yaml(tmp_path / "m.yaml")

    return load


def chain(form, links):
    return "a0: &a0 {x: y}\n" + "".join(
        f"a{at + 1}: &a{at + 1} {form.replace('@', f'*a{at}')}\n" for at in range(links)
    )


@pytest.mark.parametrize(
    "text",
    [
        chain("[@, @, @, @, @, @, @, @, @]", 12),
        chain("{<<: [@, @, @, @, @, @, @, @, @]}", 12),
        chain("[@]", 2000),
        "a: &a [*a]",
        "a: " + "[" * 3000 + "]" * 3000,
        "#" * 5_000_000,
    ],
    ids=["aliases", "merges", "long chain", "loop", "brackets", "bytes"],
)
def test_a_file_that_stands_for_too_much_is_refused(load, text):
    with pytest.raises(SettingsError, match="past the limit of 4 MB"):
        load(SOURCE + text)


def test_aliases_and_merges_work(load):
    monitor = load("source: {<<: {path: a.csv, time: x}, time: ts, key: &ids [a]}\nfeatures: {exclude: *ids}")
    assert (monitor.source.time, monitor.features.exclude) == ("ts", ("a",))


@pytest.mark.parametrize("name", ["path", "url", "tracking_uri", "params", "null", "no"])
def test_a_column_may_have_the_name_of_a_setting(load, name):
    monitor = load(f"source: {{path: a.csv, time: ts, csv: {{missing: {{{name}: [007, NULL, 'sqlite:///a']}}}}}}")
    assert monitor.source.csv.missing == {name: ("007", "NULL", "sqlite:///a")}


def test_a_tag_builds_no_object(load):
    with pytest.raises(SettingsError, match=r"Line 4 .* tag"):
        load(SOURCE + "segments: !!python/tuple [a]")


def test_names_in_a_hint_cannot_steer_the_terminal():
    assert did_you_mean("zzz", ["a\x1b[2J", "b\n"]) == r"Choose from: a\x1b[2J, b\n."
