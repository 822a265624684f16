"""How each column of a source is treated, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from fsops.data.columns import kind_of, match_columns
from fsops.data.values import as_numbers, as_text
from fsops.pipeline.job import Job
from fsops.scoring.status import OF_THE_WINDOW
from fsops.scoring.window import ScoredWindow
from fsops.settings.source import FeatureSettings

# With fewer values than this, numbers and categories fall into the same bins.
_FEW_VALUES = 20


@dataclass(frozen=True)
class ColumnReport:
    name: str
    type: str
    role: str
    """time, label, prediction, number, category, segment or left out."""
    reason: str
    status: str | None = None
    """What the trial run found."""
    is_plain: bool = False
    """Whether it is a feature that follows its type, with nothing else to say."""


def describe_columns(job: Job, scored: ScoredWindow | None) -> list[ColumnReport]:
    schema, columns = job.source.schema, job.columns
    notes = job.source.notes
    listed = {
        name: setting
        for setting in ("numeric", "categorical", "exclude")
        for name in match_columns(getattr(job.monitor.features, setting), schema.names, setting)
    }
    found = {} if scored is None else scored.scores[["status", "reason"]].fillna("").to_dict("index")
    reports = []
    for name, dtype in zip(schema.names, schema.types, strict=True):
        finding = found.get(name, {})
        own_problem = "" if finding.get("status") in OF_THE_WINDOW else finding.get("reason", "")
        if name == columns.time:
            role, reasons = "time", [f"source.time, in {job.monitor.source_zone}"]
        elif name == columns.label:
            role, reasons = "label", ["source.label", _classes(scored)]
        elif name in job.monitor.model.prediction_columns:
            role, reasons = "prediction", ["model.prediction"]
        elif name in columns.unscored:
            role, reasons = "left out", [columns.unscored[name].reason]
        elif name in columns.features:
            role = "left out" if finding.get("status") == "identifier" else columns.features[name]
            reasons = [f"features.{listed[name]}" if name in listed else "by its type", own_problem]
        else:
            role = "segment" if name in columns.segments else "left out"
            reasons = ["features.exclude" if name in listed else "not in features.include"]
        reasons += ["each value is a segment" if name in columns.segments else "", notes.get(name, "")]
        said = list(filter(None, reasons))
        is_plain = role in ("number", "category") and name not in listed and len(said) == 1
        reports.append(ColumnReport(name, _type_name(dtype), role, "; ".join(said), finding.get("status"), is_plain))
    return reports


def numbers_as_text(sample: Mapping[str, Sequence[pa.Array]], settings: FeatureSettings) -> list[str]:
    """The text columns that hold many different numbers and little else, unless they are declared categories."""
    declared = match_columns((name for name in settings.categorical if name in sample or "*" in name), sample, "")
    names = []
    for name, chunks in sample.items():
        if name not in declared and chunks and kind_of(chunks[0].type) == "category":
            distinct = pa.chunked_array(map(as_text, chunks)).unique().drop_null()
            if len(distinct) > _FEW_VALUES and as_numbers(distinct)[1] < len(distinct) / 10:
                names.append(name)
    return names


def _classes(scored: ScoredWindow | None) -> str:
    if scored is None or scored.comparison is None or not (classes := scored.comparison.bins.classes).names:
        return ""
    if classes.edges is not None:
        return f"numeric, cut into {len(classes.names)} classes of equal size"
    if len(classes.names) == 2:
        return f"classes {classes.names[0]!r} and {classes.names[1]!r} (positive)"
    return f"{len(classes.names)} classes: {', '.join(classes.names[:8])}{', ...' * (len(classes.names) > 8)}"


def _type_name(dtype: pa.DataType) -> str:
    return str(dtype.value_type if pa.types.is_dictionary(dtype) else dtype).removeprefix("large_")
