"""Counts and scores two tables in memory."""

from dataclasses import replace

import pandas as pd
import pyarrow as pa

from fsops.data.columns import Columns
from fsops.data.sampling import sample_table
from fsops.data.spill import chunks
from fsops.profiles.counting import profile_pair
from fsops.profiles.profile import Comparison
from fsops.scoring.model_relevance import MODEL_ROWS, model_relevance
from fsops.scoring.scores import score_comparison
from fsops.settings.scoring import ScoringSettings


def score_tables(
    reference: pa.Table, current: pa.Table, columns: Columns, settings: ScoringSettings
) -> tuple[Comparison, pd.DataFrame]:
    """The counts and the unranked scores of two tables that hold the same columns. The reference may be empty."""
    comparison = profile_pair(chunks(reference), chunks(current), columns, settings)
    model_frs = None
    if settings.estimator is not None and columns.label is not None:
        before, after = (
            sample_table(side, replace(columns, time=None), MODEL_ROWS, labelled_only=True)
            for side in (reference, current)
        )
        model_frs = model_relevance(before, after, columns.label, comparison, settings)
    return comparison, score_comparison(comparison, settings, columns.unscored, model_frs)
