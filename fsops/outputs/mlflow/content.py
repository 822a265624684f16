"""What a window's run and model hold. No key comes from the data, so features may be many and have any name."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fsops.monitor import Monitor
from fsops.outputs.answers import answers
from fsops.outputs.mlflow.address import REPORT_FILE, WINDOW_END_TAG
from fsops.outputs.report import render
from fsops.outputs.review import Review
from fsops.outputs.spreadsheet import to_csv
from fsops.outputs.summary import finding_lines
from fsops.text import counted, digest
from fsops.windows import Window

KEY_TAG = "fsops.key"
LABELS_TAG = "fsops.labels"
DIGEST_TAG = "fsops.digest"
REPLACED_TAG = "fsops.replaced"
MONITOR_TAG = "fsops.monitor"
WINDOW_TAGS = (MONITOR_TAG, "fsops.window_start", WINDOW_END_TAG)
NAME_TAG = "mlflow.runName"
DESCRIPTION_TAG = "mlflow.note.content"
CURVE = "search_score"

_PARAM_SECTIONS = ("source", "windows", "features", "scoring", "selection")
# History does not record these, so by the time of logging they may not be those that made the results.
_NOT_PARAMS = (
    "source.conn_id",
    "source.csv",
    "windows.data_delay",
    "windows.label_delay",
    "segments",
    "settings_digest",
)
_MODEL_METRICS = (
    *("realised", "realised_low", "realised_high", "estimated", "low", "high", "calibration_error"),
    *("prediction_psi", "cost_of_breaks", "retrained", "retraining_gain"),
)
_LONGEST_PARAM = 250
# With these limits a description stays within the 5,000 characters that every MLflow store keeps.
_LISTED_LINES, _LONGEST_LINE = 5, 210


@dataclass(frozen=True)
class RunContent:
    window: Window
    params: dict[str, str]
    unknown_params: tuple[str, ...]
    """How the names start of those that history cannot tell, as for a selection stored in format 0001."""
    tags: dict[str, str]
    metrics: dict[str, float]
    curve: dict[int, float]
    """The winning list's score by the size of the subset."""
    files: dict[str, str]

    @cached_property
    def digest(self) -> str:
        return digest(asdict(self))

    def agrees_with(self, params: Mapping[str, str]) -> bool:
        """Whether a run with these parameters can take this content. It may gain parameters, but not change any."""
        known = (key for key in params if is_setting(key) and not key.startswith(self.unknown_params))
        return all(self.params.get(key) == params[key] for key in known)


@dataclass(frozen=True)
class ModelContent:
    digest: str
    """Changes with whatever would give another model."""
    tags: dict[str, str]
    metrics: dict[str, float]
    no_worse: bool
    """Than the selection in use. Only then may it take the alias."""


def run_content(review: Review) -> RunContent:
    monitor, selection = review.monitor, review.own_selection
    settings = monitor.public_settings() | {"selection": review.selection_settings if selection else None}
    files = {
        REPORT_FILE: render(review),
        "scores.csv": to_csv(review.table()),
        "settings.json": _json(settings),
        "alerts.json": _json([asdict(alert) for alert in review.alerts]),
    }
    if review.performance:
        files["performance.json"] = _json({name: asdict(each) for name, each in review.performance_by_segment.items()})
    if selection:
        files |= {"features.json": _json(selection.features), "selection.json": _json(asdict(selection))}
    tags = identity_tags(monitor, review.window)
    # The name is all that MLflow's list of runs shows at first.
    news = [counted(len(review.incidents), "open incident")] * bool(review.incidents)
    news += ["new selection"] * bool(selection and selection.changed)
    tags |= {
        NAME_TAG: tags[NAME_TAG] + (f" ({', '.join(news)})" if news else ""),
        LABELS_TAG: "awaited" if review.awaits_labels else "complete",
        "fsops.version": version("fsops"),
        "mlflow.source.name": "fsops",
        "mlflow.source.type": "JOB",
        DESCRIPTION_TAG: _description(review),
    }
    return RunContent(
        window=review.window,
        params=_params(monitor, settings),
        unknown_params=(*_NOT_PARAMS, "selection.") if selection and not settings["selection"] else _NOT_PARAMS,
        tags=tags | _model_tags(review) | ({"fsops.metric": selection.metric} if selection else {}),
        metrics=_window_metrics(review) | _selection_metrics(review) | _model_metrics(review),
        curve=_measured({step.size: step.score for step in selection.curve}) if selection else {},
        files=files,
    )


def model_content(review: Review) -> ModelContent | None:
    """None unless features were chosen on this very window."""
    selection = review.own_selection
    if not (selection and selection.features and selection.candidate):
        return None
    # The sums stand for the rows: they move when rows come late or are corrected.
    rows = review.scored.scores.loc[review.scored.scores.index.isin(selection.features), ["mean", "frs"]].sum()
    fitted_on = [review.scored.labelled_rows, rows.round(9).tolist(), selection.features, selection.score]
    tags = _window_tags(review.monitor, review.window)
    return ModelContent(digest(fitted_on), tags, _measured({"score": selection.score}), selection.no_worse)


def identity_tags(monitor: Monitor, window: Window) -> dict[str, str]:
    """Those by which a window's run is found."""
    return _window_tags(monitor, window) | {
        NAME_TAG: f"{monitor.name} {monitor.windows.calendar.name(window)}",
        # A digest, because MLflow's search syntax cannot quote every name.
        KEY_TAG: digest([monitor.name, window.start, window.end]),
    }


def _window_tags(monitor: Monitor, window: Window) -> dict[str, str]:
    return dict(zip(WINDOW_TAGS, (monitor.name, window.start.isoformat(), window.end.isoformat()), strict=True))


def is_setting(param: str) -> bool:
    """Whether fsops logs, or once logged, this parameter."""
    return param in _NOT_PARAMS or param.partition(".")[0] in _PARAM_SECTIONS


def _params(monitor: Monitor, settings: dict[str, Any]) -> dict[str, str]:
    """The settings that history records with the scores and the selection."""
    sections = {section: settings[section] or {} for section in _PARAM_SECTIONS}
    values = {f"{section}.{key}": value for section, plain in sections.items() for key, value in plain.items()}
    values |= dict.fromkeys(_NOT_PARAMS)
    values |= {"source.path": monitor.source.path and Path(monitor.source.path).name}
    values |= {"scoring.combine": monitor.scoring.combination}
    params = {}
    for key, value in values.items():
        if isinstance(value, dict):
            value = {name: item for name, item in value.items() if item is not None}
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if value not in (None, [], {}):
            params[key] = text if len(text) <= _LONGEST_PARAM else f"see settings.json ({digest(text)})"
    return params


def _window_metrics(review: Review) -> dict[str, float]:
    scored, checked = review.scored, review.window in review.alerts_by_window
    return _measured(
        {
            "rows": scored.rows,
            "labelled_rows": scored.labelled_rows if review.monitor.source.label else None,
            "features": len(scored.scores),
            "alerts": len(review.own_alerts) if checked else None,
            "drifted_features": len({alert.feature for alert in review.own_alerts} - {None}) if checked else None,
            "median_psi": scored.scores["psi"].dropna().median(),
        }
    )


def _selection_metrics(review: Review) -> dict[str, float]:
    if not (selection := review.own_selection):
        return {}
    scores = {name: getattr(selection, name) for name in ("score", "score_all_features", "score_in_use")}
    return _measured({"selected_features": len(selection.features), "selection_changed": selection.changed, **scores})


def _model_metrics(review: Review) -> dict[str, float]:
    """The prefix keeps the user's model apart from fsops's own in MLflow's charts."""
    if not (found := review.performance):
        return {}
    prefix = "own_model" if found.own_model else "model"
    return _measured({f"{prefix}.{name}": getattr(found, name) for name in _MODEL_METRICS})


def _model_tags(review: Review) -> dict[str, str]:
    found = review.performance
    tags = {"fsops.model_metric": found.metric, "fsops.model_version": found.model_version} if found else {}
    return {name: value for name, value in tags.items() if value}


def _description(review: Review) -> str:
    """Markdown. Its first line stands alone in the list of runs."""
    given, selection = answers(review.situation), review.own_selection
    summary = [given["health"].title, *(["Awaiting labels"] if review.awaits_labels else [])]
    if selection:
        summary.append(review.selection_headline)
    if selection and selection.score is not None:
        summary.append(f"Score {selection.score:,.3f}: {review.score_headline.lower()}")
    parts = [" · ".join(summary)]
    paragraphs = {answer.title: answer.body for answer in given.values()}
    if findings := finding_lines(review.alerts, review.window, review.monitor.windows.zone):
        paragraphs["Other findings"] = findings
    for title, lines in paragraphs.items():
        parts += [f"**{title}**", "\n".join(f"- {line}" for line in _listed(lines, _LISTED_LINES, _LONGEST_LINE))]
    rows = f"{counted(review.scored.rows, 'row')} from {review.describe(review.window)}."
    return "\n\n".join(filter(None, [*parts, f"{rows} The full review is report.html, under Artifacts."]))


def _listed(texts: Sequence[str], most: int, longest: int) -> list[str]:
    """As code spans, inside which Markdown and HTML mean nothing. Only a backtick or a new line could end one."""
    lines = [re.sub(r"[\s\0]+", " ", text).replace("`", "'") for text in texts[:most]]
    spans = [f"` {line if len(line) <= longest else line[: longest - 1] + '…'} `" for line in lines]
    return spans + ([f"and {len(texts) - most:,} more"] if len(texts) > most else [])


def _measured(values: dict[Any, Any]) -> dict[Any, float]:
    return {key: float(value) for key, value in values.items() if value is not None and math.isfinite(value)}


def _json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, default=str)
