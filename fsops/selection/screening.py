"""What is known of each feature before any list is tried: its rank, and whether it may be chosen."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
import pandas as pd

from fsops.data.columns import match_columns
from fsops.errors import SettingsError
from fsops.scoring.ranking import rank_scores
from fsops.scoring.status import COMPETING, OF_THE_WINDOW
from fsops.scoring.tables import score_tables
from fsops.selection.broken_rows import Episode, find_episodes, is_quiet, without_broken_rows
from fsops.selection.fcbf import Information
from fsops.selection.instability import find_unstable
from fsops.selection.leaks import find_leaks
from fsops.selection.pairs import pair_p_values
from fsops.selection.policy import Policy
from fsops.selection.sample import TimedSample
from fsops.selection.wording import Reason, Statement
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings
from fsops.stats.significance import bonferroni, discovery_level

# At the default decay, an older comparison weighs less than a seventieth of the newest.
_MOST_WINDOWS = 13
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
    relevant: set[str]
    """Those that are not barred, and say more about the label than noise would."""
    information: Information
    p_values: np.ndarray

    @property
    def ranked(self) -> list[str]:
        """The features that may be chosen: the forced ones, and then the best first."""
        return [*self.kept, *(name for name in self.ranking.index if name not in self.barred and name not in self.kept)]

    def is_mended(self, name: str) -> bool:
        """Whether it was broken within the sample, and no longer is."""
        return name in self.episodes and self.episodes[name][-1].last < self.sample.times[-1]


def screen(
    sample: TimedSample,
    settings: SelectionSettings,
    scoring: ScoringSettings,
    in_use: Collection[str],
    stored: pd.DataFrame | None,
    policy: Policy,
) -> Screening:
    """`stored` is a monitor's ranking. It was made on all rows, so it knows of faults that a sample may lack."""
    auto, ranking = settings.search == "auto", rank_sample(sample, scoring)
    everything = [*sample.names, *sample.columns.unscored]
    keep, exclude, allowed = (
        match_columns(getattr(settings, setting), everything, f"selection.{setting}")
        for setting in ("keep", "exclude", "allow_leaks")
    )
    _check_forced(keep, exclude, sample, settings.size_limit)

    shares = find_leaks(sample.matrix, sample.label, [slice(None), sample.newest_rows], policy)
    leaks = zip(sample.names, shares, strict=True)
    barred = {name: Reason.LEAK(share=share) for name, share in leaks if share and name not in allowed}
    if stored is not None:
        barred |= dict.fromkeys(stored.index.difference(everything), Reason.UNUSABLE(cause="removed"))
    for scores in (ranking, *([] if stored is None else [stored])):
        for name, status, cause in scores.loc[~scores["status"].isin(OF_THE_WINDOW), ["status", "reason"]].itertuples():
            if not (auto and status in _ONE_VALUE and _may_rest(sample, name, in_use, policy)):
                barred[name] = Reason.FAULTY(status=status.replace("_", " "), cause=cause)
    barred |= dict.fromkeys(exclude, Reason.EXCLUDED())
    barred = {name: reason for name, reason in barred.items() if name not in keep}
    ranked = [name for name in ranking.index if name not in barred]

    episodes = find_episodes(sample, ranked, policy) if auto and ranked else {}
    # A break that goes on may be the end of a relation, so the test of stability must still see its rows.
    ended = {name: broken for name, broken in episodes.items() if broken[-1].last < sample.times[-1]}
    unstable = find_unstable(without_broken_rows(sample, ended), ranked, policy) if auto else {}
    unstable = _keep_breaking(sample, episodes, policy) | unstable
    sample = without_broken_rows(sample, episodes)
    # Few bins are the sharper test of a weak trend, and many find any shape.
    information, coarse = (Information(sample.matrix, sample.label.classes, True, bins) for bins in (None, 3))
    p_values = bonferroni(information.p_values, coarse.p_values)
    free = np.array([at for at, name in enumerate(sample.names) if name not in barred], int)
    passing = p_values <= discovery_level(p_values[free], policy.false_discoveries)

    if auto:
        paired = free[p_values[free].argsort(kind="stable")[: policy.pair_features]]
        in_pairs = pair_p_values(sample.matrix.take(paired), sample.label.classes)
        found = ~passing[paired] & (in_pairs < policy.pair_chance)
        p_values[paired[found]], passing[paired[found]] = in_pairs[found], True
    relevant = set(compress(sample.names, passing)).difference(barred)
    kept = [name for name in ranking.index if name in keep]
    return Screening(sample, episodes, ranking, kept, barred, unstable, relevant, information, p_values)


def _may_rest(sample: TimedSample, name: str, in_use: Collection[str], policy: Policy) -> bool:
    """A feature that never varies in the sample is of no use now. If it is in use it stays, as snow does in summer."""
    if name not in sample.columns.features:
        return False
    varies = len(np.unique(sample.matrix.values[sample.names.index(name)])) > 1
    return is_quiet(sample, name, policy) and (varies or name in in_use)


def _keep_breaking(sample: TimedSample, episodes: dict[str, list[Episode]], policy: Policy) -> dict[str, Statement]:
    return {
        name: Reason.KEEPS_BREAKING(
            times=len(broken),
            when=sample.describe_time(int(sample.times.searchsorted(broken[-1].first))),
            sign=broken[-1].sign,
        )
        for name, broken in episodes.items()
        if len(broken) >= policy.repeated_breaks and sum(each.share for each in broken) >= policy.broken_share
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
