"""Has the mix of the label's classes changed?"""

import numpy as np

from fsops.alerts.checks.base import Change, Check, Finding, up_or_down
from fsops.alerts.checks.distribution import class_mix_p_value, moves
from fsops.alerts.checks.evidence import Evidence
from fsops.alerts.figures import Description, figure
from fsops.alerts.wording import quoted, share_change
from fsops.profiles.profile import Comparison
from fsops.stats.significance import p_value, split_chi_square
from fsops.text import listed

_FEATURES_NAMED = 3


def _measure(change: Change) -> Evidence | None:
    """The effect is the largest change in a class's log odds. Unlike PSI, it sees a rare class double."""
    p = change.measured(class_mix_p_value)
    return None if p is None else Evidence.of_table(p, abs(_log_odds_changes(change.comparison)).max())


def _log_odds_changes(comparison: Comparison) -> np.ndarray:
    """Per class, and 0 where chance could well explain the change."""
    sizes = comparison.class_sizes
    totals = sizes.sum(axis=1, keepdims=True)
    # An absent class counts as half a row, shared between the windows by their size.
    filler = totals / totals.sum()
    before, after = np.log((sizes + filler) / (totals - sizes + filler))
    return np.where(p_value(split_chi_square(sizes, totals)) < 0.05 / sizes.shape[1], after - before, 0.0)


def _most_changed(comparison: Comparison) -> tuple[int, float, float]:
    """That class, or the positive one of two, with its share before and after."""
    at = 1 if len(comparison.bins.classes.names) == 2 else int(np.abs(_log_odds_changes(comparison)).argmax())
    before, after = (side.rows[at] / side.labelled_rows for side in comparison.sides)
    return at, before, after


def _describe(finding: Finding) -> Description:
    at, before, after = _most_changed(finding.comparison)
    name = quoted(finding.comparison.bins.classes.names[at])
    ratio = f" ({after / before:.2g} times)" if before and after else ""
    words = f"class mix: label {name} {share_change(before, after)} of labelled rows{ratio}"
    moved = finding.change.measured(moves)["values"].explained
    words += f"; {listed(moved, _FEATURES_NAMED)} moved with it" if moved else ""
    return Description(words, [figure("class_share", before, after, **finding.of_class(at))])


def _direction(finding: Finding) -> str:
    classes, sizes = finding.comparison.bins.classes, finding.comparison.class_sizes
    if classes.edges is not None or len(classes.names) == 2:  # ordered classes, whose names may differ by window
        return up_or_down(*(sizes @ np.arange(sizes.shape[1]) / sizes.sum(axis=1)))
    at, before, after = _most_changed(finding.comparison)
    return f"{classes.names[at]} {up_or_down(before, after)}"


CHECK = Check(
    "class_mix",
    "volume",
    _measure,
    threshold=lambda settings: np.log(settings.class_mix),
    describe=_describe,
    direction=_direction,
    needs_labels=True,
)
