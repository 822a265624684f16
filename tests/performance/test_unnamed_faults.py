import numpy as np
import pyarrow as pa
import pytest

from fsops.breaks.summary import summarise
from fsops.performance.result import Performance
from fsops.performance.unnamed_faults import unnamed_faults
from fsops.windows import Window
from tests.support.watched import day


def summary(seed, shuffled):
    common, own, other = np.random.default_rng(seed).standard_normal((3, 5000))
    first = np.where(np.arange(5000) % 100 < 100 * shuffled, other, common)
    table = pa.table({"first": first, "second": common + 0.3 * own, "at": np.arange(5000)})
    return summarise(table, {"first": "number", "second": "number"}, weights=np.ones(5000), time="at")


@pytest.mark.parametrize(("cost", "is_fault"), [(0.03, True), (0.12, False)])
def test_a_slight_loss_of_agreement_does_not_explain_a_large_cost(cost, is_fault):
    windows = [Window(day(at), day(at + 1)) for at in range(6)]
    summaries = {window: summary(at, 0.12 * (at == 4)) for at, window in enumerate(windows)}
    past = {
        window: Performance("roc_auc", min_cost=0.01, reference=0.9, costs={"first": cost * (at == 4)})
        for at, window in enumerate(windows[:5])
    }
    assert bool(unnamed_faults(past, windows[5], summaries.get, ())) == is_fault
