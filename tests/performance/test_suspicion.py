"""Which feature is doubted when no break is certain."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import fsops
from fsops.breaks.signs import Break
from tests.support.loans import loans

REFERENCE, CURRENT = loans(2000, 1, "number"), loans(2000, 2, "number")


def estimated(monkeypatch, reference, current, breaks=()):
    """The estimate, and the R² that the current rows truly have."""
    monkeypatch.setattr("fsops.estimate_tables.find_breaks", lambda *_: list(breaks))
    features = list(reference.columns.drop(["label", "plan"]))
    model = LinearRegression().fit(reference[features], reference["label"])
    found = fsops.estimate(reference, current.drop(columns="label"), "label", model=model)
    return found, model.score(current[features], current["label"])


def with_gross(rows):
    return rows.eval("gross = income + 2 * noise").drop(columns="noise")


def test_a_feature_that_moves_alone_is_in_no_new_season_though_it_keeps_its_fit(monkeypatch):
    current = with_gross(CURRENT).eval("income = 1.3 * income")
    found, truth = estimated(monkeypatch, with_gross(REFERENCE), current)
    assert found.blame.index[0] == "income"
    assert found.estimated == pytest.approx(truth, abs=0.2)


def test_a_month_that_returns_is_not_suspected(monkeypatch):
    def seasonal(rows, months):
        month = np.repeat(months, len(rows) // len(months))
        return rows.assign(month=month, warmth=rows["noise"] + np.abs(month - 7), label=rows["label"] + month / 3)

    reference, current = seasonal(REFERENCE, [1, 2, 3, 4, 5] * 4), seasonal(CURRENT, [9, 10, 11, 12])
    found, _ = estimated(monkeypatch, reference, current)
    assert found.costs.get("month", 0) < 0.05


def test_a_sound_feature_is_not_suspected_for_the_fault_of_the_one_that_predicts_it(monkeypatch):
    def with_rent(rows):
        return rows.eval("rent = income + 2 * noise + 4 * debt").eval("label = label + 0.03 * rent")

    current = with_rent(CURRENT).assign(rent=lambda rows: np.random.default_rng(0).permutation(rows["rent"]))
    found, _ = estimated(monkeypatch, with_rent(REFERENCE), current)
    assert found.costs.get("income", 0) < 0.01


def test_of_two_close_columns_the_copy_is_mended_and_not_its_source(monkeypatch):
    def with_twin(rows):
        return (
            rows.eval("gross = 0.7 * income + 15 + 7 * debt + 2 * noise")
            .eval("label = label + 0.2 * gross")
            .drop(columns="noise")
        )

    copies = [
        Break("copied", name, 2, 1, 0, 0, partners=(twin,)) for name, twin in [("income", "gross"), ("gross", "income")]
    ]
    current = with_twin(CURRENT).eval("gross = income")
    found, truth = estimated(monkeypatch, with_twin(REFERENCE), current, copies)
    assert found.blame.index[0] == "gross"
    assert found.estimated == pytest.approx(truth, abs=0.05)
