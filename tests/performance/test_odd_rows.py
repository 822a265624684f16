"""Every monitor with a label passes through this code, so no table may make it raise or warn."""

import json
from dataclasses import asdict
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest

from fsops.breaks.signs import Break, Sign
from fsops.data.columns import plan_columns
from fsops.data.sampling import Sample
from fsops.performance.assessment import Assessment
from fsops.performance.changes import Changes
from fsops.performance.preparation import Watched
from fsops.performance.sentences import describe_performance
from fsops.settings.source import FeatureSettings

COLUMNS = [
    lambda random, rows: random.standard_normal(rows),
    lambda random, rows: random.choice([0, 1e300, -1e300, np.inf, np.nan, 1e-300], rows),
    lambda random, rows: np.full(rows, np.nan),
    lambda random, rows: np.full(rows, 7.0),
    lambda random, rows: (random.random(rows) < 0.01) * 1.0,
]
TEXTS = [
    lambda random, rows: random.choice(["a", "b", None], rows),
    lambda random, rows: random.random(rows).astype(str),
    lambda random, rows: np.full(rows, None),
]
LABELS = {
    "two": lambda random, rows: random.random(rows) < random.choice([0, 0.02, 0.5]),
    "many": lambda random, rows: random.integers(random.choice([3, 15]), size=rows).astype(str),
    "number": lambda random, rows: random.standard_normal(rows) * random.choice([1e-9, 1, 1e9]),
}


def window(random, label):
    rows = int(random.choice([1, 40, 150, 300]))
    columns = {name: COLUMNS[random.integers(len(COLUMNS))](random, rows) for name in "ab"}
    texts = pa.array(TEXTS[random.integers(len(TEXTS))](random, rows), pa.large_string())
    labels = pa.array(LABELS[label](random, rows), mask=random.random(rows) < random.choice([0, 0, 0.3, 1]))
    chances = random.random(rows) if random.random() < 0.7 else np.full(rows, 0.5)
    table = pa.table({**columns, "c": texts, "y": labels, "p": chances})
    return Sample(table, random.choice([1.0, random.choice([1, 50])], rows))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_odd_rows_give_finite_figures_or_a_reason(seed):
    random = np.random.default_rng(seed)
    label = random.choice(list(LABELS))
    earlier, current = window(random, label), window(random, label)
    columns = plan_columns(earlier.rows.schema, FeatureSettings(exclude="p"), label="y")
    names = list(random.permutation(["a", "b", "c"])[: random.integers(1, 4)].tolist())
    scorer = random.choice([None, "neg_mean_absolute_error" if label == "number" else "accuracy"], p=[0.8, 0.2])
    watched = Watched(prediction=["p"] if label != "many" and seed % 2 else (), features=names, scorer=scorer)
    broken, moved = ([name for name in "abc" if random.random() < 0.5] for _ in range(2))
    signs, severities = random.choice(get_args(Sign), 3), random.choice([0.8, 2], 3)
    breaks = [Break(signs[at], name, severities[at], 0.5, 0.1, 0.6, partners=("b",)) for at, name in enumerate(broken)]
    changes = Changes.of(breaks, moved)

    assessment = Assessment(earlier, current, columns, watched)

    for segment in (None, random.random(len(earlier) + len(current)) < 0.5):
        found = assessment.of(changes, segment)
        assert json.dumps(asdict(found), allow_nan=False)
        assert describe_performance(found)
        assert (found.realised is None) == (found.why_not_realised is not None)
        assert (found.estimated is None) == (found.why_not_estimated is not None)
        assert found.estimated is None or found.low <= found.estimated <= found.high
