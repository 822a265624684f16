"""Each quantity that an alert can quote: its title, and how to measure it in any window from what history holds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fsops.alerts.alert import Alert
from fsops.alerts.figures import Figure, Quantity
from fsops.alerts.wording import quoted as in_quotes
from fsops.breaks.baseline import positions
from fsops.breaks.correlations import look_up
from fsops.breaks.summary import Summary
from fsops.outputs.report.counts import class_position
from fsops.outputs.review import Review
from fsops.performance.sentences import metric_title
from fsops.profiles.bins import NumberBins
from fsops.profiles.profile import Comparison
from fsops.scoring.window import WHOLE, ScoredWindow
from fsops.windows import Window

_GOOD_WINDOWS = 16


class Subject(NamedTuple):
    review: Review
    alert: Alert
    good: Window | None  # for a break, the last window before it

    @property
    def feature(self) -> str:
        return str(self.alert.feature)


# None or NaN where the window does not have it.
Measure = Callable[[Window], float | None]
Reader = Callable[[Subject, Figure], Measure]


class Kind(NamedTuple):
    title: str
    reader: Reader
    is_share: bool = False


def title(subject: Subject, quoted: Figure) -> str:
    values, performance = quoted.get("values", [""]), subject.review.performance
    first = values[0] if "interval" in quoted or values[0].startswith("(") else in_quotes(values[0])
    return QUANTITIES[quoted["quantity"]].title.format(
        values=first + f" and {len(values) - 1:,} more" * (len(values) > 1),
        label=in_quotes(quoted.get("label", "")),
        among=", among the classes that both windows hold" * ("among" in quoted),
        partner=quoted.get("partner", "its own value in the row before"),
        metric=metric_title(performance.metric if performance else None),
    )


def _from_scores(measure: Callable[[ScoredWindow], float | None]) -> Reader:
    def read(subject: Subject, window: Window) -> float | None:
        part = subject.review.archive.scored(window, subject.alert.segment)
        return measure(part) if part else None

    return lambda subject, _: partial(read, subject)


def _column(name: str, power: float = 1) -> Reader:
    def read(subject: Subject, window: Window) -> float | None:
        value = subject.review.archive.column(window, subject.alert.segment, name).get(subject.feature)
        return None if value is None else value**power

    return lambda subject, _: partial(read, subject)


def _presence(subject: Subject, quoted: Figure) -> Measure:
    def has_values(part: ScoredWindow) -> float:
        return float(part.scores["status"].get(subject.feature, "removed") not in ("removed", "empty"))

    return _from_scores(has_values)(subject, quoted)


def _rows(subject: Subject, _: Figure) -> Measure:
    """A segment that has gone has none."""
    stored, segment = subject.review.archive.scored, subject.alert.segment
    return lambda window: part.rows if (part := stored(window, segment)) else 0 if stored(window, WHOLE) else None


def _from_counts(measure: Callable[[Comparison, str, Figure], float | None]) -> Reader:
    def read(subject: Subject, quoted: Figure, window: Window) -> float | None:
        counts = subject.review.archive.counts(window, subject.alert.segment)
        is_counted = counts and (subject.alert.feature is None or subject.feature in counts.bins.features)
        return measure(counts, subject.feature, quoted) if counts and is_counted else None

    return lambda subject, quoted: partial(read, subject, quoted)


def _extreme(side: str, counts: Comparison, feature: str, _: Figure) -> float:
    return float(getattr(counts.current.overall, side)[list(counts.bins.features).index(feature)])


def _rows_within(counts: Comparison, feature: str, quoted: Figure) -> np.ndarray:
    """By class, then unlabelled. Each window has its own bins, so an interval's rows are interpolated."""
    bins, table = counts.bins.features[feature], counts.current.counts[:, counts.bins.places[feature]]
    if "interval" not in quoted or not isinstance(bins, NumberBins):
        wanted = set(quoted["values"])
        return table[:, [name in wanted for name in bins.names()]].sum(axis=1)
    low, high = (_extreme(side, counts, feature, quoted) for side in ("low", "high"))
    knots = np.clip([low, *bins.edges, np.inf], low, np.nextafter(high, np.inf))
    below = np.pad(table[:, 2:-1].cumsum(axis=1), [(0, 0), (1, 0)])
    start, end = quoted["interval"]
    ends = [-np.inf if start is None else start, np.inf if end is None else end]
    return np.array([np.diff(np.interp(ends, knots, own))[0] for own in below])


def _share(counts: Comparison, feature: str, quoted: Figure) -> float:
    return _rows_within(counts, feature, quoted).sum() / counts.current.total_rows


def _class_rate(counts: Comparison, rows: np.ndarray, quoted: Figure) -> float | None:
    names, at = counts.bins.classes.names, class_position(counts, quoted)
    total = rows[:-1][[name in quoted.get("among", names) for name in names]].sum() if names else 0
    return (0 if at is None else rows[at] / total) if total else None


def _rate(counts: Comparison, feature: str, quoted: Figure) -> float | None:
    return _class_rate(counts, _rows_within(counts, feature, quoted), quoted)


def _class_share(counts: Comparison, _: str, quoted: Figure) -> float | None:
    return _class_rate(counts, counts.current.rows, quoted)


def _from_summary(subject: Subject, measure: Callable[[Summary], float | None]) -> Measure:
    def read(window: Window) -> float | None:
        summary = subject.review.archive.summary(window, subject.alert.segment)
        return measure(summary) if summary and subject.alert.feature in (None, *summary.features) else None

    return read


def _statistic(name: str, subject: Subject, _: Figure) -> Measure:
    return _from_summary(subject, lambda summary: summary.statistics[name][summary.features.index(subject.feature)])


def _duplicates(subject: Subject, _: Figure) -> Measure:
    return _from_summary(subject, lambda summary: summary.duplicates)


def _label_mean(subject: Subject, _: Figure) -> Measure:
    return _from_summary(subject, lambda summary: summary.label[0] if summary.label else None)


def _value_shares(summary: Summary | None, feature: str) -> dict[str, float]:
    if not summary or feature not in summary.features:
        return {}
    own = np.flatnonzero(summary.values["feature"] == summary.features.index(feature))
    return {summary.value_texts[at]: float(summary.values["share"][at]) for at in own}


def _value_share(subject: Subject, quoted: Figure) -> Measure:
    def measure(summary: Summary) -> float:
        is_number = summary.features.index(subject.feature) < summary.numbers
        shares = _value_shares(summary, subject.feature).items()
        return sum(
            share for text, share in shares if (f"{float(text):.12g}" if is_number else text) in quoted["values"]
        )

    return _from_summary(subject, measure)


def _new_share(subject: Subject, _: Figure) -> Measure:
    good = [part.window for part in subject.review.past if subject.good and part.window <= subject.good]
    summaries = (subject.review.archive.summary(window, subject.alert.segment) for window in good[-_GOOD_WINDOWS:])
    known = {text for summary in summaries for text in _value_shares(summary, subject.feature)}
    return _from_summary(
        subject,
        lambda summary: sum(
            share for text, share in _value_shares(summary, subject.feature).items() if text not in known
        ),
    )


def _correlation(subject: Subject, quoted: Figure) -> Measure:
    """A category has several terms. The pair that is meant is the one whose correlations fit the quoted ones."""
    archive, pair = subject.review.archive, (subject.feature, quoted.get("partner", subject.feature))
    if not (now := archive.summary(subject.alert.window, subject.alert.segment)) or not set(pair) <= set(now.features):
        return lambda _: None
    own, other = (now.terms["key"][now.terms["feature"] == now.features.index(name)] for name in pair)

    def matrix(summary: Summary) -> np.ndarray:
        places = positions(np.concatenate([own, other]), summary.terms["key"])
        return look_up(summary.correlations, places)[: len(own), len(own) :]

    misfit = np.abs(matrix(now) - (quoted["after"] or 0))
    if then := subject.good and archive.summary(subject.good, subject.alert.segment):
        misfit += np.nan_to_num(np.abs(matrix(then) - (quoted["before"] or 0))) / 10
    if np.isnan(misfit).all():
        return lambda _: None
    return _from_summary(subject, lambda summary: matrix(summary).flat[np.nanargmin(misfit)])


def _rule_rows(subject: Subject, _: Figure) -> Measure:
    """A broken rule is always an alert, so a checked window without one has no such rows."""

    def read(window: Window) -> float | None:
        if (alerts := subject.review.alerts_by_window.get(window)) is None:
            return None
        figures = (each for alert in alerts if alert.key == subject.alert.key for each in alert.figures)
        return next((each["after"] for each in figures if each["quantity"] == "rule_rows"), 0)

    return read


def _model_score(name: str, subject: Subject, _: Figure) -> Measure:
    judged = subject.review.archive.performance(subject.alert.segment)
    return lambda window: getattr(judged.get(window), name, None)


def _prediction_fault(subject: Subject, _: Figure) -> Measure:
    """Its size is known only in the windows that had the same fault."""
    judged = subject.review.archive.performance(WHOLE)
    fault = getattr(judged.get(subject.alert.window), "prediction_fault", None)
    return {
        window: found.prediction_fault_size for window, found in judged.items() if found.prediction_fault == fault
    }.get


def _coverage(part: ScoredWindow) -> float | None:
    return None if part.labelled_rows is None or not part.rows else part.labelled_rows / part.rows


QUANTITIES: dict[Quantity, Kind] = {
    "psi": Kind("Drift from the reference (PSI)", _column("psi")),
    "missing": Kind("Share of missing values", _column("missing_share"), is_share=True),
    "unreadable": Kind("Values that are no numbers", _column("unreadable_rows")),
    "present": Kind("Whether the column has values (1) or not (0)", _presence),
    "mean": Kind("Mean", _column("mean")),
    "sd": Kind("Standard deviation", _column("variance", 0.5)),
    "auc": Kind("AUC against the label", _column("signed_auc")),
    "least": Kind("Least value", _from_counts(partial(_extreme, "low"))),
    "greatest": Kind("Greatest value", _from_counts(partial(_extreme, "high"))),
    "share": Kind("Share of {values}", _from_counts(_share), is_share=True),
    "rate": Kind("Share of label {label} where it is {values}{among}", _from_counts(_rate), is_share=True),
    "overall_rate": Kind("Share of label {label} overall{among}", _from_counts(_class_share), is_share=True),
    "class_share": Kind("Share of label {label}", _from_counts(_class_share), is_share=True),
    "label_mean": Kind("Mean of the label", _label_mean),
    "level": Kind("Level (a trimmed mean)", partial(_statistic, "level")),
    "spread": Kind("Spread around the median", partial(_statistic, "spread")),
    "lower": Kind("Value below which an eighth of the rows lie", partial(_statistic, "lower")),
    "upper": Kind("Value above which an eighth of the rows lie", partial(_statistic, "upper")),
    "value_share": Kind("Share of {values} among its values", _value_share, is_share=True),
    "new_share": Kind("Share of levels never seen before", _new_share, is_share=True),
    "correlation": Kind("Correlation with {partner}", _correlation),
    "rows": Kind("Rows", _rows),
    "duplicates": Kind("Share of repeated rows", _duplicates, is_share=True),
    "coverage": Kind("Share of rows with a label", _from_scores(_coverage), is_share=True),
    "rule_rows": Kind("Rows that break the rule", _rule_rows),
    "realised": Kind("Realised {metric}", partial(_model_score, "realised")),
    "estimated": Kind("Estimated {metric}", partial(_model_score, "estimated")),
    "faulty_predictions": Kind("Share of rows with a faulty prediction", _prediction_fault, is_share=True),
    "prediction_agreement": Kind("Rank correlation of the predictions with the features", _prediction_fault),
}
