"""The information about the label that does not carry over from one window to the other."""

import numpy as np

from fsops.profiles.profile import Comparison
from fsops.scoring.relevance import class_shares, class_totals, mutual_info
from fsops.scoring.shifts import ShiftScore
from fsops.settings.scoring import ScoringSettings

NEEDS_LABELS = True


def measure(comparison: Comparison, _: ScoringSettings) -> ShiftScore:
    """Mutual information, less what shares fitted on one window still carry in the other. In nats."""
    bins, tables = comparison.bins, comparison.shared_tables
    sizes = [class_totals(table, bins) for table in tables]
    mix = (sizes[0] + sizes[1]) / (sizes[0] + sizes[1]).sum()
    # Under one class mix, so that a change of mix alone loses nothing.
    before, after = (table * (mix * size.sum() / size) for table, size in zip(tables, sizes, strict=True))

    def carried(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return bins.total((test * np.log(class_shares(train, bins) / mix)).sum(axis=0)) / class_totals(test, bins).sum()

    both = tables[0] + tables[1]
    loss = mutual_info(both, bins) - (carried(before, after) + carried(after, before)) / 2
    freedom = np.maximum(bins.total(both.sum(axis=0) > 0) - 1, 1) * (len(both) - 1)
    return ShiftScore(np.maximum(loss.round(15), 0), freedom / 4 * (1 / sizes[0].sum() + 1 / sizes[1].sum()))
