"""Judges a model on the current rows, or on a segment of them, against earlier rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fsops.data.columns import Columns
from fsops.data.sampling import Sample
from fsops.data.spill import chunks
from fsops.models.metrics import Metric
from fsops.performance import scores
from fsops.performance.changes import Changes
from fsops.performance.costs import Blame, bias_cost, class_mix_cost, find_blame
from fsops.performance.hindsight import with_changed_relation, with_labels
from fsops.performance.prediction_faults import PredictionCheck
from fsops.performance.preparation import Watched, prepare
from fsops.performance.result import BACKWARDS_AUC, Gap, Performance, PredictionFault
from fsops.performance.retraining import Retraining
from fsops.performance.scores import Labelled, Z, are_enough, headline, standard_error
from fsops.performance.track_record import TrackRecord
from fsops.performance.what_if import WhatIf
from fsops.profiles.counting import profile_pair
from fsops.scoring.shifts.kl import psi
from fsops.settings.scoring import ScoringSettings
from fsops.stats.resampling import resample

# The first labels to come are rarely typical. A window is judged once its labelled share is this much of the usual.
_LEAST_COVERAGE = 0.5


class Assessment:
    """Predicts all rows once. `judges` marks the earlier and current rows that the model was not trained on."""

    def __init__(
        self,
        earlier: Sample,
        current: Sample,
        columns: Columns,
        watched: Watched,
        *,
        min_cost: float | None = None,
        judges: np.ndarray | None = None,
        labels_are_due: bool = True,
        estimates: bool = True,
    ) -> None:
        self._judges = np.ones(len(earlier) + len(current), bool) if judges is None else judges
        prepared = prepare(earlier, current, columns, watched, self._judges)
        self.pool, self._metric, self._predictions = prepared.pool, prepared.metric, prepared.predictions
        self._invalid, self._watched, self._min_cost = prepared.invalid, watched, min_cost
        self._stray_labels = prepared.stray_labels if labels_are_due else {}
        self._labels_are_due, self._estimates = labels_are_due, estimates
        self._retraining = None
        if self._predictions and columns.label and labels_are_due and not watched.is_own:
            self._retraining = Retraining(self.pool, self._predictions, watched, columns.label)
        self._fault: tuple[PredictionFault, float] | None = None
        self._has_other_fault = False  # of a feature: one that no break names, or that the predictions never saw

    def of(
        self,
        changes: Changes,
        segment: np.ndarray | None = None,
        past: Sequence[Performance] = (),
        levels: Sequence[float] = (),
    ) -> Performance:
        """`segment` marks some of the pool's rows. `past` are its earlier windows, oldest first. The interval reaches
        what the estimate would be if the earlier rows had scored any of the `levels`.

        Ask for all rows first: a fault of the predictions is found there, and holds for the segments too.
        """
        result = self._judge(changes, segment, past, levels)
        result = replace(result, stray_labels=self._stray_labels) if segment is None else result
        if segment is None and self._predictions and not self._watched.is_own:
            self._fault = PredictionCheck(self.pool, self._predictions, self._judges).fault(
                logged=bool(self._watched.prediction),
                has_model=self._watched.model is not None,
                features_are_harmed=result.is_harmed or self._has_other_fault,
                changed=changes.breaks or changes.moved,
            )
            self._fault = self._fault or self._backwards(result)
        if not self._fault:
            return result
        # Whatever rests on the current predictions would blame features for it.
        costs = {name: cost if name in result.broken else 0.0 for name, cost in result.costs.items()}
        result = replace(result, costs=costs, prediction_fault=self._fault[0], prediction_fault_size=self._fault[1])
        result = result.without_retraining()
        if result.prediction_fault == PredictionFault.BACKWARDS:  # the labels showed it, which an estimate never uses
            return result
        return replace(result, estimated=None, low=None, high=None, why_not_estimated=Gap.BAD_PREDICTIONS)

    def _backwards(self, result: Performance) -> tuple[PredictionFault, float] | None:
        assert self._predictions
        if result.realised is None or result.metric == "roc_auc" or result.is_harmed:
            return None
        rows = self.pool.is_current & self.pool.is_labelled & self._predictions.known & self._judges
        known = self._predictions.labelled(np.flatnonzero(rows))
        if known.predicted.shape[1:] != (2,):
            return None
        auc = Metric.of(None, self.pool.class_values)
        is_backwards = (score := known.score(auc)) < BACKWARDS_AUC and score + Z * standard_error(known, auc) < 0.5
        return (PredictionFault.BACKWARDS, score) if is_backwards else None

    def _judge(
        self, changes: Changes, segment: np.ndarray | None, past: Sequence[Performance], levels: Sequence[float]
    ) -> Performance:
        pool, metric, model = self.pool, self._metric, self._watched.model
        result = Performance(metric.name if metric else None, self._watched.is_own, model.version if model else None)
        if self._predictions is None:
            gap = Gap.FEW_LABELS if self._watched.is_own else Gap.TRAINED_ON
            return replace(result, why_not_realised=gap, why_not_estimated=gap)
        within = np.ones(len(pool.weights), bool) if segment is None else segment
        usable = within & self._predictions.known & self._judges
        earlier, current = np.flatnonzero(usable & ~pool.is_current), np.flatnonzero(usable & pool.is_current)
        unpredicted = within & pool.is_current & self._judges & ~self._predictions.known
        result = replace(
            result,
            missing_predictions=round(pool.weights[unpredicted & ~self._invalid].sum()),
            invalid_predictions=round(pool.weights[unpredicted & self._invalid].sum()),
            prediction_psi=self._prediction_psi(earlier, current),
        )
        if not len(current) or metric is None:
            trained_on = not (within & pool.is_current & self._judges).any()
            gap = Gap.NO_LABELS if len(current) else Gap.TRAINED_ON if trained_on else Gap.NO_PREDICTIONS
            return replace(result, why_not_realised=gap, why_not_estimated=gap)

        labelled = earlier[pool.is_labelled[earlier]]
        judged = current[pool.is_labelled[current]] if self._has_its_labels(earlier, current) else current[:0]
        basis = next((rows for rows in (labelled, judged) if are_enough(pool.truth[rows])), None)
        if basis is not None:
            result = _with(
                result, min_cost=self._min_cost or scores.default_min_cost(self._predictions.labelled(basis), metric)
            )
        result = _with(result, **_realised(self._predictions.labelled(judged), metric))
        if result.realised is not None and result.is_of_number:
            result = _with(result, class_mix_cost=bias_cost(self._predictions.labelled(judged), metric))
        if self._retraining:
            result = _with(result, **self._retraining.figures(labelled, judged, metric))
        if not are_enough(pool.truth[labelled]):
            trained_on = (within & pool.is_labelled & ~pool.is_current & ~self._judges).any()
            gap = Gap.TRAINED_ON if trained_on else Gap.FEW_LABELS if len(labelled) else Gap.NO_LABELS
            broken = tuple(name for name in pool.kinds if name in changes.breaks and changes.breaks[name].certain)
            return replace(result, why_not_estimated=gap, broken=broken)

        known = self._predictions.labelled(labelled)
        what_if = WhatIf(pool, self._predictions, metric, earlier, labelled, known, current)
        # A fit for each segment, or in each run of a monitor that names no model, would take too long.
        is_users_model = segment is None and not self._watched.is_own
        blame = find_blame(
            what_if,
            changes,
            result.min_cost or 0,
            searches_rows=is_users_model,
            fits="always" if is_users_model and self._estimates else "for_faults" if segment is None else "never",
        )
        self._has_other_fault = not blame.faults.are_served or blame.in_doubt > (result.min_cost or 0)
        result = _with(
            result, reference=known.score(metric), why_not_estimated=None if self._estimates else Gap.NOT_IN_TIME
        )
        if self._estimates:
            has_drifted = any(name not in blame.faults.donors for name in changes.moved)
            record = TrackRecord.of(past, result.metric, result.model_version)
            result = _with(result, **_estimated(blame, known, metric, record, levels, has_drifted=has_drifted))
        if result.realised is not None and result.realised_low is not None and np.isfinite(blame.estimate):
            blame = with_labels(blame, what_if, result.realised, result.realised_low)
            if is_users_model:
                blame = with_changed_relation(blame, what_if, changes, result.realised, result.min_cost or 0)
        if result.realised is not None and pool.class_values is not None:
            result = _with(result, class_mix_cost=class_mix_cost(what_if, pool.truth[judged], pool.weights[judged]))
        by_feature = {name: float(cost) for name, cost in blame.costs.items() if np.isfinite(cost)}
        return _with(result, costs=by_feature, broken=blame.faults.broken, cost_of_breaks=blame.of_breaks)

    def _has_its_labels(self, earlier: np.ndarray, current: np.ndarray) -> bool:
        pool = self.pool
        usual, now = (
            np.average(pool.is_labelled[rows], weights=pool.weights[rows]) if len(rows) else 0
            for rows in (earlier, current)
        )
        return self._labels_are_due and now >= _LEAST_COVERAGE * usual

    def _prediction_psi(self, earlier: np.ndarray, current: np.ndarray) -> float | None:
        """Of more than two classes, the largest among their chances."""
        assert self._predictions
        if not len(earlier) or not len(current):
            return None
        values = self._predictions.values.reshape(len(self.pool.weights), -1)
        names = list(map(str, range(values.shape[1])))
        sides = (values[rows[resample(self.pool.weights[rows])]] for rows in (earlier, current))
        before, after = (pa.table(dict(zip(names, side.T, strict=True))) for side in sides)
        comparison = profile_pair(
            chunks(before), chunks(after), Columns(dict.fromkeys(names, "number")), ScoringSettings()
        )
        return float(psi(comparison).max())


def _realised(known: Labelled, metric: Metric) -> dict[str, Any]:
    if not are_enough(known.truth):
        return {"why_not_realised": Gap.FEW_LABELS if len(known) else Gap.NO_LABELS}
    if not np.isfinite(score := known.score(metric)):
        return {"why_not_realised": Gap.UNDEFINED}
    margin = Z * standard_error(known, metric)
    found = {
        "realised": score,
        "realised_low": max(score - margin, scores.worst_score(metric)),
        "realised_high": min(score + margin, scores.perfect_score(known, metric)),
    }
    if not known.gives_classes:
        found["calibration_error"], found["mean_actual"] = scores.calibration(known)
        found["mean_predicted"] = np.average(headline(known.predicted), weights=known.weights)
    return found


def _estimated(
    blame: Blame, known: Labelled, metric: Metric, record: TrackRecord, levels: Sequence[float], *, has_drifted: bool
) -> dict[str, Any]:
    if not np.isfinite(blame.estimate):
        return {"why_not_estimated": Gap.UNDEFINED}
    worst, best = scores.worst_score(metric), scores.perfect_score(known, metric)
    score = np.clip(blame.estimate + record.correction(blame.mended), worst, best)
    margin = blame.forecast.half_width(
        blame.mended - blame.estimate, blame.in_doubt, record.errors, has_drifted=has_drifted
    )
    ends = [score - margin, score + margin, *(blame.estimate + level - known.score(metric) for level in levels)]
    return {"estimated": score, "low": max(min(ends), worst), "high": min(max(ends), best)}


def _with(result: Performance, **values: Any) -> Performance:
    """What cannot be measured is None, never NaN."""
    for name, value in values.items():
        if isinstance(value, float):
            values[name] = float(value) if np.isfinite(value) else None
    return replace(result, **values)
