"""The scores of one window, as the pipeline passes them on and history keeps them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import pandas as pd

from fsops.data.rules import Violation
from fsops.profiles.profile import Comparison
from fsops.scoring.ranking import rank_scores
from fsops.scoring.scores import withhold_labels
from fsops.settings.scoring import ScoringSettings
from fsops.windows import Window

# The name of the segment that holds all rows.
WHOLE = ""

# Below this share of labelled rows, labels are probably still arriving, and the early ones may be one-sided.
LOW_COVERAGE = 0.8

# early: scored before its labels were due. supporting: scored for a later window's ranking, and itself ranked on
# its one comparison. ranked: ranked over its own lookback. A window never goes back a stage, so runs can come in
# any order.
Stage = Literal["early", "supporting", "ranked"]


@dataclass(frozen=True, eq=False)
class ScoredWindow:
    """One segment of one window."""

    window: Window
    segment: str
    segment_column: str | None
    stage: Stage
    reference: Window | None  # from the start of the first reference period to the end of the last
    rows: int
    labelled_rows: int | None  # None while the labels are not due
    reference_rows: int
    scores: pd.DataFrame  # as `fsops.compare` gives them, without the verdicts on drift
    comparison: Comparison | None  # None if it was not asked for, or has been pruned
    notes: tuple[str, ...] = ()
    # On their way to history: the packed `fsops.breaks.summary.Summary`, and for all rows together the broken rules.
    summary: bytes | None = None
    violations: tuple[Violation, ...] = ()

    def early(self, settings: ScoringSettings) -> Self:
        """What could be known of this window before its labels were due."""
        if self.stage == "early":
            return self
        return replace(
            self,
            stage="early",
            labelled_rows=None,
            scores=rank_scores(withhold_labels(self.scores, settings)),
            comparison=self.comparison and self.comparison.without_labels(),
        )


# One window, by the names of its segments.
Segments = dict[str, ScoredWindow]
