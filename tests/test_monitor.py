import json

import pytest
import sqlalchemy as sa

from fsops import Monitor, SettingsError

YAML = """\
name: größe
source:
  url: sqlite:///warehouse.db
  table: flights
  time: ts
  label: late
windows: {every: 1mo}
history: {url: "sqlite:///history.db"}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "monitor.yaml").write_bytes(text.encode(encoding))
        return Monitor.from_yaml(tmp_path / "monitor.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_monitor(load, encoding):
    assert load(YAML.replace("\n", "\r\n"), encoding) == load(YAML)


def test_relative_paths_start_beside_the_file(load, tmp_path):
    assert load(YAML).history.url == f"sqlite:///{tmp_path / 'history.db'}"


def test_names_that_yaml_would_convert_stay_as_written(load):
    monitor = load(YAML + "features: {exclude: [no, 007, 1.10, 2024-01-01]}\nscoring:\n")
    assert monitor.features.exclude == ("no", "007", "1.10", "2024-01-01")


def test_an_estimators_arguments_keep_their_types(load):
    monitor = load(YAML + "scoring: {relevance: auc, estimator: {class: a.B, params: {C: 0.5, warm_start: true}}}")
    assert monitor.scoring.estimator["params"] == {"C": 0.5, "warm_start": True}


def test_a_password_from_the_environment_is_escaped_and_never_shown(load, monkeypatch):
    monkeypatch.setenv("PW", "p@ss/w%rd")
    monitor = load(YAML.replace("sqlite:///warehouse.db", "postgresql://me:${PW}@localhost/${DB:-main}"))
    assert (sa.make_url(monitor.source.url).password, sa.make_url(monitor.source.url).database) == ("p@ss/w%rd", "main")
    assert "p%40ss" not in repr(monitor) + json.dumps(monitor.public_settings())


def test_only_what_shapes_scores_changes_the_settings_key(load):
    key = load(YAML).settings_key
    assert key == "f0e2f42fd565a789", "stored histories are found by this key"
    for same in (YAML.replace("warehouse.db", "moved.db"), YAML + "scoring: {decay: 0.7}\nselection: {n_features: 3}"):
        assert load(same).settings_key == key
    for other in (YAML.replace("late", "early"), YAML.replace("1mo", "7d"), YAML + "scoring: {bins: 5}"):
        assert load(other).settings_key != key


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (YAML.replace("label", "lable"), "source: Unknown setting 'lable'. Did you mean 'label'"),
        (YAML + "window: {}", "Did you mean 'windows'"),
        (YAML + "self: 1", "Unknown setting 'self'"),
        (YAML.replace("  time: ts\n", ""), "source.time: This setting is required"),
        (YAML + "name: again", "Line 9 .* 'name' is set twice"),
        (YAML.replace("  table", "\ttable"), "Line 4 .* Indent with plain spaces"),
        (YAML.replace("flights", "${NO_SUCH_VARIABLE}"), "NO_SUCH_VARIABLE is not set"),
        (YAML.replace("  time", "  query: SELECT 1\n  time"), "one of `table` and `query`"),
        (YAML.replace("größe", ""), "name: This setting has no value"),
        ("", "Expected the keys"),
    ],
)
def test_a_wrong_file_names_the_place_and_the_mend(load, text, words):
    with pytest.raises(SettingsError, match=f"monitor.yaml: .*{words}"):
        load(text)


def test_a_file_in_another_encoding_is_refused(load):
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        load(YAML, "cp1252")


def test_a_syntax_error_does_not_quote_its_line(load):
    with pytest.raises(SettingsError) as raised:
        load(YAML.replace("sqlite:///warehouse.db", "postgresql://me:hunter2: x@localhost/db"))
    assert "hunter2" not in str(raised.value)
