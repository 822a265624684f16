"""What is known of each feature before any list is tried: its rank, and whether it may be chosen."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from fsops.data.columns import match_columns
from fsops.data.values import as_numbers
from fsops.errors import SettingsError
from fsops.models.leaks import find_leaks
from fsops.scoring.ranking import rank_scores
from fsops.scoring.status import COMPETING, OF_THE_WINDOW
from fsops.scoring.tables import score_tables
from fsops.selection.broken_rows import Episode, find_episodes, is_quiet, without_broken_rows
from fsops.selection.fcbf import Information
from fsops.selection.instability import Failure, find_failures
from fsops.selection.pairs import pair_p_values
from fsops.selection.policy import POLICY
from fsops.selection.sample import TimedSample
from fsops.selection.wording import Reason, Statement
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings
from fsops.stats.significance import bonferroni, discovery_level

# At the default decay, an older comparison weighs less than a seventieth of the newest.
_MOST_WINDOWS = 13
_LIKENESS_ROWS = 4000
_ONE_VALUE = ("constant", "became_constant", "became_empty", "no_spread")


@dataclass(frozen=True, eq=False)
class Screening:
    sample: TimedSample
    """Without the broken rows."""
    episodes: dict[str, list[Episode]]
    ranking: pd.DataFrame
    kept: list[str]
    """The features that the settings force in."""
    barred: dict[str, Statement]
    """Those that may not be chosen, each with its reason."""
    unstable: dict[str, Statement]
    """Those that the default search avoids, each with its reason."""
    suspects: dict[str, Failure]
    """Those whose relation has failed mildly, the most harmful first. A model decides whether they are unstable."""
    relevant: set[str]
    """Those that are not barred, and say more about the label than noise would."""
    information: Information
    """For the likeness of two features, which a few thousand of the rows measure well enough."""
    p_values: np.ndarray

    @property
    def ranked(self) -> list[str]:
        """The features that may be chosen: the forced ones, and then the best first."""
        return [*self.kept, *(name for name in self.ranking.index if name not in self.barred and name not in self.kept)]

    def is_broken(self, name: str) -> bool:
        """Whether it is so in the newest rows."""
        return name in self.episodes and self.episodes[name][-1].last >= self.sample.times[-1]


def screen(
    sample: TimedSample,
    settings: SelectionSettings,
    scoring: ScoringSettings,
    in_use: Collection[str],
    stored: pd.DataFrame | None,
) -> Screening:
    """`stored` is a monitor's ranking. It was made on all rows, so it knows of faults that a sample may lack."""
    auto, ranking = settings.search == "auto", rank_sample(sample, scoring)
    everything = [*sample.names, *sample.columns.unscored]
    keep, exclude, allowed = (
        match_columns(getattr(settings, setting), everything, f"selection.{setting}")
        for setting in ("keep", "exclude", "allow_leaks")
    )
    _check_forced(keep, exclude, sample, settings.size_limit)

    shares = find_leaks(sample.matrix, sample.label, [slice(None), sample.newest_rows])
    leaks = zip(sample.names, shares, strict=True)
    barred = {name: Reason.LEAK(share=share) for name, share in leaks if share and name not in allowed}
    if stored is not None:
        barred |= dict.fromkeys(stored.index.difference(everything), Reason.UNUSABLE(cause="removed"))
    for scores in (ranking, *([] if stored is None else [stored])):
        for name, status, cause in scores.loc[~scores["status"].isin(OF_THE_WINDOW), ["status", "reason"]].itertuples():
            is_resting = status in _ONE_VALUE and auto and _may_rest(sample, name, in_use)
            if not (is_resting or (status == "type_changed" and auto and _has_stray_words(sample, name))):
                barred[name] = Reason.FAULTY(status=status.replace("_", " "), cause=cause)
    barred |= dict.fromkeys(exclude, Reason.EXCLUDED())
    barred = {name: reason for name, reason in barred.items() if name not in keep}
    ranked = [name for name in ranking.index if name not in barred]

    episodes = find_episodes(sample, ranked) if auto and ranked else {}
    # A break that goes on may be the end of a relation, so the test of stability must still see its rows. But a new
    # unit in a feature that is in use is a fault to be mended, and no cause to change the list meanwhile.
    passing = {
        name: broken
        for name, broken in episodes.items()
        if broken[-1].last < sample.times[-1] or (name in in_use and broken[-1].sign in ("scale", "level"))
    }
    failures = find_failures(without_broken_rows(sample, passing), ranked) if auto else {}
    unstable = _keep_breaking(sample, episodes) | {name: each.reason for name, each in failures.items() if each.severe}
    suspects = {name: each for name, each in failures.items() if name not in unstable}
    sample = without_broken_rows(sample, episodes)
    # Few bins are the sharper test of a weak trend, and many find any shape.
    p_values = bonferroni(
        *(Information(sample.matrix, sample.label.classes, True, bins).p_values for bins in (None, 3))
    )
    free = np.array([at for at, name in enumerate(sample.names) if name not in barred], int)
    if auto:
        paired = free[p_values[free].argsort(kind="stable")[: POLICY.pair_features]]
        in_pairs = pair_p_values(sample.matrix.take(paired), sample.label.classes)
        p_values[paired] = np.where(in_pairs < POLICY.sure, np.minimum(in_pairs, p_values[paired]), p_values[paired])
    relevant = {sample.names[at] for at in free[_discoveries(p_values[free], auto)]}
    kept = [name for name in ranking.index if name in keep]
    rows = sample.thinned(np.arange(len(sample.times)), _LIKENESS_ROWS)[0]
    information = Information(sample.matrix_of(sample.names, rows), sample.label.classes[rows], True)
    return Screening(sample, episodes, ranking, kept, barred, unstable, suspects, relevant, information, p_values)


def _discoveries(p_values: np.ndarray, auto: bool) -> np.ndarray:
    """Which features are relevant. None is, unless the table as a whole is clearly more than noise."""
    # The filter and the wrapper keep the top of the ranking on slighter evidence.
    if not (p_values <= discovery_level(p_values, POLICY.noise_table if auto else POLICY.false_discoveries)).any():
        return np.zeros(len(p_values), bool)
    # Where few features can be noise, weaker evidence will do (Storey). Half of all noise has a p-value above 0.5.
    noise_share = min(2 * (np.count_nonzero(p_values > 0.5) + 1) / len(p_values), 1)
    return p_values <= min(discovery_level(p_values, POLICY.false_discoveries / noise_share), 0.5)


def _may_rest(sample: TimedSample, name: str, in_use: Collection[str]) -> bool:
    """A feature that never varies in the sample is of no use now. If it is in use it stays, as snow does in summer."""
    return name in sample.position and is_quiet(sample, name) and (sample.varies(name) or name in in_use)


def _has_stray_words(sample: TimedSample, name: str) -> bool:
    """Whether it is still a column of numbers, with a few words that a model takes for missing values."""
    if sample.columns.features.get(name) != "number":
        return False
    values, newest = sample.rows[name], sample.rows[name][sample.windows[-1]]
    return bool(as_numbers(values)[1]) and as_numbers(newest)[1] <= POLICY.stray_share * len(newest)


def _keep_breaking(sample: TimedSample, episodes: dict[str, list[Episode]]) -> dict[str, Statement]:
    return {
        name: Reason.KEEPS_BREAKING(
            times=len(broken),
            when=sample.describe_time(int(sample.times.searchsorted(broken[-1].first))),
            sign=broken[-1].sign,
        )
        for name, broken in episodes.items()
        if len(broken) >= POLICY.repeated_breaks and sum(each.share for each in broken) >= POLICY.broken_share
    }


def rank_sample(sample: TimedSample, scoring: ScoringSettings) -> pd.DataFrame:
    """The ranking over the sample's windows. While the newest two are too small for it, windows are joined in pairs."""
    bounds = np.array([*(window.start for window in sample.windows[-_MOST_WINDOWS:]), len(sample.times)])
    # The sample has settled the label's kind, which one pair of windows might see otherwise.
    settled = scoring.model_copy(update={"label_kind": "numeric" if sample.label.numeric else "classes"})
    while True:
        windows = [sample.rows.slice(start, end - start) for start, end in pairwise(bounds)]
        pairs = list(pairwise(windows)) or [(sample.rows.slice(0, 0), sample.rows)]
        newest = score_tables(*pairs[-1], sample.columns, settled)[1]
        if len(windows) == 1 or newest["status"].isin(COMPETING).any():
            earlier = [score_tables(*pair, sample.columns, settled)[1] for pair in pairs[:-1]]
            return rank_scores(newest, earlier, decay=scoring.decay, labelled_rows=windows[-1].num_rows)
        bounds = np.unique([bounds[0], *bounds[::-2]])


def _check_forced(keep: set[str], exclude: set[str], sample: TimedSample, most: int | None) -> None:
    if both := keep & exclude:
        raise SettingsError(f"{min(both)!r} is in selection.keep and selection.exclude. Remove it from one.")
    if unusable := keep & sample.columns.unscored.keys():
        reason = sample.columns.unscored[min(unusable)].reason
        raise SettingsError(f"selection.keep: {min(unusable)!r} is no feature ({reason}). Remove it from the list.")
    if most and len(keep) > most:
        raise SettingsError(f"selection.keep names {len(keep)} features, but n_features is {most}. Raise it.")
