"""What is known of each feature before any model is fitted: its rank, and whether it may be chosen."""

from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from fsops.data.columns import match_columns
from fsops.errors import SettingsError
from fsops.scoring.ranking import rank_scores
from fsops.scoring.status import COMPETING, OF_THE_WINDOW
from fsops.scoring.tables import score_tables
from fsops.selection.faults import find_leaks, find_unstable, newest_rows
from fsops.selection.fcbf import Information
from fsops.selection.sample import Sample
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings
from fsops.stats.significance import bonferroni, discovery_level

# At the default decay, an older comparison weighs less than a seventieth of the newest.
_MOST_WINDOWS = 13
_FALSE_DISCOVERIES = 0.1

LEAK = "held out: a suspected leak, as it all but gives the label away. List it in allow_leaks if it is none"


@dataclass(frozen=True, eq=False)
class Screening:
    ranking: pd.DataFrame
    kept: list[str]
    """The features that the settings force in."""
    barred: dict[str, str]
    """Those that may not be chosen, each with its reason."""
    unstable: dict[str, str]
    """Those that the default search avoids, each with its reason."""
    relevant: set[str]
    """Those that are not barred, and say more about the label than noise would."""
    information: Information
    p_values: np.ndarray

    @property
    def ranked(self) -> list[str]:
        """The features that may be chosen: the forced ones, and then the best first."""
        return [*self.kept, *(name for name in self.ranking.index if name not in self.barred and name not in self.kept)]


def screen(
    sample: Sample, settings: SelectionSettings, scoring: ScoringSettings, stored: pd.DataFrame | None = None
) -> Screening:
    """`stored` is a monitor's ranking. It was made on all rows, so it knows of faults that a sample may lack."""
    ranking = rank_sample(sample, scoring)
    everything = [*sample.names, *sample.columns.unscored]
    keep, exclude, allowed = (
        match_columns(getattr(settings, setting), everything, f"selection.{setting}")
        for setting in ("keep", "exclude", "allow_leaks")
    )
    _check_forced(keep, exclude, sample, settings.n_features)

    leaks = find_leaks(sample.matrix, sample.label, [slice(None), newest_rows(sample)])
    barred = {name: LEAK for name in compress(sample.names, leaks) if name not in allowed}
    barred |= _faulty(ranking)
    if stored is not None:
        barred |= dict.fromkeys(stored.index.difference(everything), "held out: removed") | _faulty(stored)
    barred |= dict.fromkeys(exclude, "left out by the settings")
    barred = {name: reason for name, reason in barred.items() if name not in keep}

    unstable = find_unstable(sample) if settings.search == "auto" else {}

    # Few bins are the sharper test of a weak trend, and many find any shape.
    information, coarse = (Information(sample.matrix, sample.label.classes, True, bins) for bins in (None, 3))
    free = [at for at, name in enumerate(sample.names) if name not in barred]
    p_values = bonferroni(information.p_values, coarse.p_values)
    passing = p_values[free] <= discovery_level(p_values[free], _FALSE_DISCOVERIES)
    relevant = {sample.names[at] for at in compress(free, passing)}
    return Screening(
        ranking, [name for name in ranking.index if name in keep], barred, unstable, relevant, information, p_values
    )


def _faulty(ranking: pd.DataFrame) -> dict[str, str]:
    """The features whose own values rule them out, each with its reason."""
    ruled_out = ranking[~ranking["status"].isin(OF_THE_WINDOW)]
    return {
        name: f"held out: {status.replace('_', ' ')} ({reason})"
        for name, status, reason in ruled_out[["status", "reason"]].itertuples()
    }


def rank_sample(sample: Sample, scoring: ScoringSettings) -> pd.DataFrame:
    """The ranking over the sample's windows. While the newest two are too small for it, windows are joined in pairs."""
    bounds = np.unique([*sample.times.searchsorted(sample.window_starts[-_MOST_WINDOWS:]), len(sample.times)])
    while True:
        windows = [sample.rows.slice(start, end - start) for start, end in pairwise(bounds)]
        pairs = list(pairwise(windows)) or [(sample.rows.slice(0, 0), sample.rows)]
        # The sample has settled the label's kind, which one pair of windows might see otherwise.
        settled = scoring.model_copy(update={"label_kind": "numeric" if sample.label.numeric else "classes"})
        newest = score_tables(*pairs[-1], sample.columns, settled)[1]
        if len(windows) == 1 or newest["status"].isin(COMPETING).any():
            earlier = [score_tables(*pair, sample.columns, settled)[1] for pair in pairs[:-1]]
            return rank_scores(newest, earlier, decay=scoring.decay, labelled_rows=windows[-1].num_rows)
        bounds = np.unique([bounds[0], *bounds[::-2]])


def _check_forced(keep: set[str], exclude: set[str], sample: Sample, n_features: int) -> None:
    if both := keep & exclude:
        raise SettingsError(f"{min(both)!r} is in selection.keep and selection.exclude. Remove it from one.")
    if unusable := keep & sample.columns.unscored.keys():
        reason = sample.columns.unscored[min(unusable)].reason
        raise SettingsError(f"selection.keep: {min(unusable)!r} is no feature ({reason}). Remove it from the list.")
    if len(keep) > n_features:
        raise SettingsError(f"selection.keep names {len(keep)} features, but n_features is {n_features}. Raise it.")
