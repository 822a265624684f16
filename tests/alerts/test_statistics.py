from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import PoissonRegressor

from fsops.alerts.checks import CHECKS
from fsops.alerts.checks.base import Change
from fsops.data.columns import Columns
from fsops.profiles.bins import Bins, NumberBins
from fsops.profiles.classes import Classes
from fsops.profiles.counting import profile
from fsops.profiles.profile import Comparison, Profile
from fsops.profiles.rebinning import across
from fsops.scoring.interaction import fit_without_interaction
from fsops.scoring.tables import score_tables
from fsops.settings.scoring import ScoringSettings
from fsops.stats.significance import discovery_level, p_value, split_chi_square


def number_bins(features, width, classes):
    names = Classes(tuple(map(str, range(classes))))
    return Bins({str(at): NumberBins(tuple(range(width - 1))) for at in range(features)}, names)


def test_a_share_is_tested_as_scipy_tests_it():
    table = np.array([[300, 9700], [720, 19280]], float)
    p = p_value(split_chi_square(table[:, 0], table.sum(axis=1)))
    tests = (stats.chi2_contingency(table, correction=False, lambda_=power).pvalue for power in (0, 1))
    assert p == pytest.approx(max(tests), rel=0.01)


@given(st.lists(st.floats(0, 0.2), min_size=1, max_size=30, unique=True))
def test_discoveries_are_those_of_scipy(p_values):
    p_values, rate = np.array(p_values), 0.04321
    assert list(p_values <= discovery_level(p_values, rate)) == list(stats.false_discovery_control(p_values) <= rate)


def test_the_fit_without_interaction_is_that_of_a_poisson_regression():
    random = np.random.default_rng(0)
    bins = number_bins(features=3, width=2, classes=3)
    # The last feature is strong and has moved, so it needs more rounds than the others.
    shares = np.exp(np.multiply.outer(np.add.outer([0, 2], [-2, 0, 2]), np.outer([0, 0, 1], np.linspace(-1, 1, 5))))
    tables = random.multinomial(3000, shares / shares.sum(axis=-1, keepdims=True)).reshape(2, 3, 15) + 1.0
    window, group, place = np.indices((2, 3, 5)).reshape(3, -1)
    pairs = np.hstack([np.eye(25)[5 * a + b] for a, b in ((window, group), (window, place), (group, place))])
    fitted = fit_without_interaction(tables, bins)
    for own in bins.places.values():
        model = PoissonRegressor(alpha=1e-9, solver="newton-cholesky", tol=1e-10).fit(pairs, tables[..., own].ravel())
        assert fitted[..., own].ravel() == pytest.approx(model.predict(pairs), rel=0.01)


@pytest.mark.parametrize(
    ("sizes", "width", "steepness", "tilt"),
    [
        ([[100, 100], [100, 100]], 10, 0, 0),
        ([[1980, 20], [1980, 20]], 5, 4, 0),
        ([[18_000, 2000], [180, 20]], 20, 2, 0),
        ([[400] * 5, [700, 500, 400, 300, 100]], 10, 1, 0),
        ([[1000, 1000], [1500, 500]], 20, 0, 0.7),
    ],
    ids=["small", "rare class and rare values", "unequal windows", "five classes whose mix changes", "feature moves"],
)
def test_p_values_hold_far_into_the_tail_where_the_relation_is_unchanged(sizes, width, steepness, tilt):
    random, features, classes = np.random.default_rng(0), 10_000, len(sizes[0])
    bins, value = number_bins(features, width, classes), np.linspace(-1.7, 1.7, width)
    sides = []
    for rows, move in zip(sizes, (0, tilt), strict=True):
        shares = np.exp(np.outer(np.linspace(-1, 1, classes) + move, value)) / np.arange(1, width + 1) ** steepness
        counts = np.zeros((classes + 1, features, width + 3), int)
        for at, share in enumerate(shares):
            counts[at, :, 2:-1] = random.multinomial(rows[at], share / share.sum(), features)
        sides.append(replace(Profile.empty(bins), rows=np.append(rows, 0), counts=counts.reshape(classes + 1, -1)))
    change = Change(Comparison(bins, *sides))
    evidence = {check.name: change.evidence(check) for check in CHECKS}
    for check in ["relationship"] if tilt else ["relationship", "values"]:
        for level in (1e-2, 1e-3, 1e-5):
            assert (evidence[check].p < level).sum() <= stats.poisson.ppf(0.99, level * features)
    assert evidence["relationship"].p.min() < 0.01


def test_counts_carried_across_bins_are_near_those_of_the_rows_themselves():
    random, rows = np.random.default_rng(0), 5000
    kinds = {"normal": "number", "skewed": "number", "zeros": "number", "count": "number", "level": "category"}

    def window(mean):
        z = random.normal(mean, 1, rows)
        level = np.char.add("v", (z * 3).astype(int).astype(str))
        columns = [z, np.exp(2 * z), np.maximum(z, 0), np.round(z), level]
        return pa.table(dict(zip(kinds, columns, strict=True)) | {"y": z + random.normal(size=rows) > 0})

    windows = [window(mean) for mean in (0, 0.1, 0.7, 0.8)]
    older, newer = (
        score_tables(*pair, Columns(kinds, "y"), ScoringSettings())[0] for pair in (windows[:2], windows[2:])
    )
    carried = across(older, newer)
    assert carried.bins.sizes.min() >= 6
    for side, table in ((carried.reference, windows[0]), (carried.current, windows[3])):
        assert abs(side.counts - profile([table], carried.bins, "y").counts).max() < 0.02 * rows
