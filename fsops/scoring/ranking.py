"""The ranking: a decaying mean of FGES over recent comparisons, lowered where the newest relevance has collapsed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fsops.scoring.generalisation import rounded
from fsops.scoring.status import COMPETING, UNRANKED

# Relevance has collapsed when it was this many times what is left, beyond noise.
_COLLAPSE = 3
# About three standard errors of a window's mutual information, times its rows.
_NOISE_NATS = 10


def rank_scores(
    scores: pd.DataFrame, earlier: Sequence[pd.DataFrame | None] = (), *, decay: float = 0.7, labelled_rows: int = 1
) -> pd.DataFrame:
    """The scores, best first, with `rank`, `mean_fges` and `comparisons`, the number of FGES values in that mean.

    `earlier` holds the preceding windows' scores, oldest first, with None for a gap. Ties go by name. A first
    window ranks on FRS. Without either score there is no rank, and the feature that moved most comes first.
    """
    weights = decay ** np.arange(len(earlier) + 1)[::-1, None]

    def decaying_mean(column: str) -> tuple[np.ndarray, np.ndarray]:
        values = np.full((len(weights), len(scores)), np.nan)
        values[-1] = scores[column].to_numpy()
        for row, table in zip(values, earlier, strict=False):
            if table is not None:
                row[:] = table[column].reindex(scores.index)
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return np.nansum(values * weights, axis=0) / (known * weights).sum(axis=0), known.sum(axis=0)

    mean, comparisons = decaying_mean("fges")
    if earlier:
        past, left = decaying_mean("reference_mutual_info")[0], scores["current_mutual_info"].to_numpy()
        collapsed = (past > _COLLAPSE * left + _NOISE_NATS / max(labelled_rows, 1)) & (mean > 0) & (comparisons > 1)
        mean[collapsed] *= left[collapsed] / past[collapsed]
    unmeasured = np.isnan(scores["fges"].to_numpy())
    mean[unmeasured], comparisons[unmeasured] = np.nan, 0

    status = scores["status"].to_numpy()
    merit = np.where(status == "no_reference", scores["frs"], mean)
    competing = np.isin(status, COMPETING) & ~np.isnan(merit)
    ranked = ~np.isin(status, UNRANKED) & competing.any()
    # Features that rank last are in the order of their names, whatever they once scored.
    key = np.where(competing, merit, -np.inf) if competing.any() else np.nan_to_num(scores["psi"].to_numpy(), nan=-1)
    order = np.lexsort((scores.index.argsort().argsort(), -rounded(key), ~ranked))

    table = (scores.drop(columns=["rank", "mean_fges", "comparisons"]) if "rank" in scores else scores).take(order)
    table.insert(0, "rank", pd.arrays.IntegerArray(np.arange(1, len(order) + 1), ~ranked[order]))
    table.insert(table.columns.get_loc("fges") + 1, "mean_fges", mean[order])
    table.insert(table.columns.get_loc("fges") + 2, "comparisons", comparisons[order])
    return table
