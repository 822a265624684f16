"""The table of scores for one comparison."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from fsops.data.columns import Unscored
from fsops.data.schema import ColumnKinds, schema_difference
from fsops.errors import SettingsError, did_you_mean
from fsops.profiles.profile import Comparison
from fsops.scoring import relevance
from fsops.scoring.generalisation import COMBINATIONS
from fsops.scoring.shifts import shift_measure
from fsops.scoring.shifts.kl import psi
from fsops.scoring.status import (
    AWAITING_LABELS,
    NO_REFERENCE,
    NO_SPREAD,
    OF_THE_WINDOW,
    WITHOUT_SCORES,
    feature_problems,
    label_problem,
)
from fsops.settings.scoring import ScoringSettings, Shift

Scores = dict[str, np.ndarray]

# The measures of one comparison. `fsops_scores` has a column for each, so a new one needs a migration.
LABEL_MEASURES = (
    "frs",
    "fges",
    "mutual_info",
    "reference_mutual_info",
    "current_mutual_info",
    "reference_signed_auc",
    "signed_auc",
    "information_loss",
    "conditional_kl",
    "conditional_moments",
)
MEASURES = (
    *LABEL_MEASURES[:1],
    "fss",
    *LABEL_MEASURES[1:],
    "psi",
    "kl",
    "moments",
    "reference_missing_share",
    "missing_share",
    "reference_mean",
    "mean",
    "reference_variance",
    "variance",
    "standardised_mean_change",
    "unseen_share",
    "infinite_rows",
    "unreadable_rows",
)


def score_comparison(
    comparison: Comparison,
    settings: ScoringSettings,
    unscored: Mapping[str, Unscored] | None = None,
    model_frs: np.ndarray | None = None,
) -> pd.DataFrame:
    """One row a feature, not yet ranked: `kind`, `status`, `reason` and the measures, NaN where not measured.

    `unscored` columns are listed with their status, whether or not they were counted.
    `model_frs` is FRS from the user's own one-feature model, in place of the one from counts.
    """
    bins, unscored = comparison.bins, unscored or {}
    names = [*bins.features, *(name for name in unscored if name not in bins.features)]
    set_aside = {at: unscored[name] for at, name in enumerate(names) if name in unscored}
    window_problem = label_problem(comparison, settings.min_class_rows)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scores = _describe(comparison)
        above_chance = None
        if not window_problem:
            scores |= _relevance(comparison, settings)
            if model_frs is not None:
                scores["frs"] = model_frs
            above_chance = np.maximum(scores["frs"] - _chance(comparison, settings), 0)
        problems = feature_problems(comparison)
        problems.update((at, (column.status, column.reason)) for at, column in set_aside.items())
        excluded = [at for at, (status, _) in problems.items() if status in WITHOUT_SCORES and at < len(bins.features)]
        if comparison.reference.total_rows:
            scores |= _shift_and_fges(comparison, settings, above_chance, excluded)
        else:
            window_problem = window_problem or NO_REFERENCE

    measures = np.full((len(MEASURES), len(names)), np.nan)
    for name, values in scores.items():
        measures[MEASURES.index(name), : len(values)] = np.where(np.isfinite(values), values, np.nan)
    measures[np.ix_(range(len(LABEL_MEASURES) + 1), excluded)] = np.nan
    measures[:, list(set_aside)] = np.nan

    findings: list[tuple[str, str | None]] = [
        problems.get(at) or window_problem or (("ok", None) if scored else NO_SPREAD)
        for at, scored in enumerate(np.isfinite(measures[MEASURES.index("fges")]).tolist())
    ]
    kinds = ["number" if number else "category" for number in bins.is_number.tolist()]
    table: dict[str, Any] = {
        "kind": kinds + [None] * (len(names) - len(kinds)),
        "status": [status for status, _ in findings],
        "reason": [reason for _, reason in findings],
    }
    index = pd.Index(names, name="feature")
    return pd.concat([pd.DataFrame(table, index, dtype=object), pd.DataFrame(measures.T, index, MEASURES)], axis=1)


def mark_retyped(scores: pd.DataFrame, previous: pd.DataFrame) -> pd.DataFrame:
    """A table's column has one type for all its rows, so only the scores stored before it changed can tell."""
    before, after = (column_kinds(table[table["kind"].notna()]) for table in (previous, scores))
    changes = schema_difference(before, after).items()
    if not (retyped := {name: change.reason for name, change in changes if change.status == "type_changed"}):
        return scores
    marked = scores.copy()
    marked.loc[list(retyped), ["fss", *LABEL_MEASURES]] = np.nan
    marked.loc[list(retyped), "status"] = "type_changed"
    marked.loc[list(retyped), "reason"] = list(retyped.values())
    return marked


def column_kinds(scores: pd.DataFrame) -> ColumnKinds:
    return dict(zip(scores.index.tolist(), scores["kind"].tolist(), strict=True))


def withhold_labels(scores: pd.DataFrame, settings: ScoringSettings) -> pd.DataFrame:
    """The scores as they stand before the labels are due. Bins ignore the label, so the rest are the same."""
    withheld = [*LABEL_MEASURES, *(["fss"] if shift_measure(settings.shift).NEEDS_LABELS else [])]
    early = scores.assign(**dict.fromkeys(withheld, np.nan))
    early.loc[early["status"].isin(OF_THE_WINDOW), ["status", "reason"]] = AWAITING_LABELS
    return early


def _describe(comparison: Comparison) -> Scores:
    bins, reference, current = comparison.bins, comparison.reference, comparison.current
    scores: Scores = {}
    for prefix, side in (("reference_", reference), ("", current)):
        scores[f"{prefix}missing_share"] = side.marginal[bins.starts] / side.total_rows
        scores[f"{prefix}mean"], scores[f"{prefix}variance"] = side.overall.mean_and_variance()
        scores[f"{prefix}signed_auc"] = relevance.signed_auc(side.counts[:-1], bins)
    change = scores["mean"] - scores["reference_mean"]
    scores["standardised_mean_change"] = change / np.sqrt(scores["reference_variance"])
    infinite = current.marginal[bins.starts + 1] + current.marginal[bins.starts + bins.sizes - 1]
    scores["infinite_rows"] = np.where(bins.is_number, infinite, np.nan)
    scores["unreadable_rows"] = np.where(bins.is_number, current.unreadable, np.nan)

    new_level = (reference.marginal == 0) & bins.is_present
    unseen = np.where(bins.is_number, current.outside, bins.total(current.marginal * new_level))
    scores["unseen_share"] = np.where(scores["reference_missing_share"] < 1, unseen / current.total_rows, np.nan)
    return scores


def _relevance(comparison: Comparison, settings: ScoringSettings) -> Scores:
    bins, reference, current = comparison.bins, comparison.reference.counts[:-1], comparison.current.counts[:-1]
    scores = {
        "mutual_info": relevance.mutual_info(reference + current, bins),
        "current_mutual_info": relevance.mutual_info(current, bins),
    }
    if comparison.reference.total_rows:
        scores["reference_mutual_info"] = relevance.mutual_info(reference, bins)
    if settings.relevance == "mutual_info":
        return scores | {"frs": scores["mutual_info"]}
    measure = {"auc": relevance.auc, "error_rate": relevance.accuracy}[settings.relevance]
    return scores | {"frs": np.mean([measure(train, test, bins) for train, test in _splits(comparison)], axis=0)}


def _splits(comparison: Comparison) -> list[tuple[np.ndarray, np.ndarray]]:
    """(train, test) tables: each window against the other, or a first window's random halves against each other."""
    current = comparison.current.counts[:-1]
    if comparison.reference.total_rows:
        first, second = comparison.reference.counts[comparison.shared_classes], current[comparison.shared_classes]
    else:
        first = _half(current, comparison)
        second = current - first
    return [(first, second), (second, first)]


def _half(table: np.ndarray, comparison: Comparison) -> np.ndarray:
    """Half of each class's rows. The seed starts anew for each feature, so that no feature alters another."""
    half = np.empty_like(table)
    for place in comparison.bins.places.values():
        random = np.random.default_rng(0)
        half[:, place] = [random.multivariate_hypergeometric(row, row.sum() // 2) for row in table[:, place]]
    return half


def _chance(comparison: Comparison, settings: ScoringSettings) -> float:
    if settings.relevance != "error_rate":
        return 0.5 if settings.relevance == "auc" else 0.0
    sizes = (relevance.class_totals(test, comparison.bins) for _, test in _splits(comparison))
    return float(np.mean([size.max() / size.sum() for size in sizes]))


def _shift_and_fges(
    comparison: Comparison, settings: ScoringSettings, above_chance: np.ndarray | None, excluded: list[int]
) -> Scores:
    if above_chance is not None:
        _check_class_weights(comparison, settings)
    # A shift without a column of its own is measured only where it ranks, and is stored as `fss`.
    measures = {name: shift_measure(name) for name in get_args(Shift) if name in (*MEASURES, settings.shift)}
    moved = {
        name: shift.measure(comparison, settings)
        for name, shift in measures.items()
        if above_chance is not None or not shift.NEEDS_LABELS
    }
    scores: Scores = {name: measured.score for name, measured in moved.items() if name in MEASURES}
    scores["psi"] = psi(comparison)
    if chosen := moved.get(settings.shift):
        scores["fss"] = chosen.score.copy()
    if chosen and above_chance is not None:
        # Out before combining, or they would take up places in `rank`.
        scores["fss"][excluded] = above_chance[excluded] = np.nan
        scores["fges"] = COMBINATIONS[settings.combination](above_chance, scores["fss"], chosen.floor)
    return scores


def _check_class_weights(comparison: Comparison, settings: ScoringSettings) -> None:
    """A class may be absent from two windows, but where none is recognised the names are wrong."""
    classes, named = comparison.bins.classes, list(settings.class_weights or ())
    if named and all(classes.find(name) is None for name in named):
        hint = did_you_mean(str(named[0]), classes.names)
        raise SettingsError(f"scoring.class_weights: No row is labelled {named[0]!r}. {hint}")
