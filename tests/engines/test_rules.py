"""The user's rules are exact under every engine."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from fsops.data.rules import check_rules, rules_of
from fsops.errors import SettingsError
from fsops.settings.alerts import AlertSettings
from fsops.windows import Window

START = datetime(2024, 1, 1, tzinfo=UTC)
KINDS = {"humidity": "number", "plan": "category"}


def test_one_wrong_row_in_thousands_is_counted(jobs):
    size = 3000
    table = pa.table(
        {
            "ts": [datetime(2024, 1, 1) + timedelta(seconds=at) for at in range(size)],
            "humidity": [100.5, -1.0, -2.0, None, 0.0, *[100.0] * (size - 5)],
            "plan": ["Free", "paid ", None, "it's", *["free"] * (size - 4)],
            "floors": [7, None, *[1] * (size - 2)],
            "code": [7, None, *[1] * (size - 2)],
        }
    )
    settings = AlertSettings(
        features={
            "*": {"min": 0, "max": 100},
            "plan": {"allowed": ["free", "paid", "it's"]},
            "floors": {"allowed": [1, 2]},
            "code": {"allowed": [1.0, "none"]},
        }
    )
    rules = rules_of(settings, KINDS | {"floors": "number", "code": "category"})
    for job in jobs(table, {"label": None}, features={"categorical": ["code"]}):
        found = job.engine.count_violations(Window(START, START + timedelta(days=1)), rules)
        assert {(each.rule.feature, each.rule.name, each.rows, each.example) for each in found if each.rows} == {
            ("humidity", "min", 2, "-2"),
            ("humidity", "max", 1, "100.5"),
            ("plan", "allowed", 2, "Free"),
            ("floors", "allowed", 1, "7"),
            ("code", "allowed", 1, "7"),
        }


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ({"humidity": {"min": 5, "max": 1}}, "is above `max`"),
        ({"humidity": {"max": 1, "allowed": [0, 2]}}, "holds 2"),
        ({"humidity": {"min": 5, "allowed": ["1", "2"]}}, "holds 1"),
        ({"*": {"min": 5}, "humidity": {"max": 1}}, "'humidity' contradict"),
        ({"humidity": {"max_missing": 5}}, "max_missing"),
        ({"plan": {"allowed": []}}, "allowed"),
        ({"plan": {"min": 0}}, "no feature that is a number"),
        ({"humidity": {"allowed": ["wet"]}}, "no feature that is a category"),
        ({"humidty": {"min": 0}}, "humidity"),
        ({"wind*": {"min": 0}}, "matches no feature"),
    ],
)
def test_a_rule_that_could_never_work_is_refused(features, words):
    def check():
        check_rules(settings := AlertSettings(features=features), KINDS)
        rules_of(settings, KINDS)

    with pytest.raises(SettingsError, match=words):
        check()
