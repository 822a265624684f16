import json

import jsonschema
import pytest
import yaml

from fsops.onboarding.scaffold import SCHEMA_FILE
from scripts.settings_reference import generated_files
from tests.support.programs import ROOT

LEAST = "name: 2024\nsource: {path: rows.csv, time: ts}\n"


def validate(text):
    jsonschema.validate(yaml.safe_load(text), json.loads(SCHEMA_FILE.read_text()))


def test_the_schema_and_the_settings_page_are_current():
    for file, content in generated_files().items():
        assert file.read_text(encoding="utf-8") == content, "run: python scripts/settings_reference.py"


def test_the_schema_takes_what_the_settings_take():
    for file in ROOT.glob("dags/*.yaml"):
        validate(file.read_text())
    validate(
        LEAST + "windows: {every: 1d, reference: previous, data_delay: 0, lookback: '${N}'}\nsegments: shop\nfeatures:"
    )


@pytest.mark.parametrize("windows", ["{evry: 1d}", "{every: 1d, lookback: 0}", "{every: 1d, reference: last}"])
def test_the_schema_refuses_what_the_settings_refuse(windows):
    with pytest.raises(jsonschema.ValidationError):
        validate(f"{LEAST}windows: {windows}")
