"""What one run found."""

from dataclasses import asdict, dataclass
from datetime import datetime
from html import escape
from os import PathLike
from typing import Any

import pandas as pd

from fsops.alerts.alert import Alert
from fsops.alerts.detection import with_verdicts
from fsops.alerts.incident import Incident
from fsops.files import write_atomically
from fsops.history.packing import plain_columns
from fsops.history.scores import read_windows
from fsops.monitor import Monitor
from fsops.outputs.answers import Answer, Situation, answers
from fsops.outputs.notes import window_notes
from fsops.outputs.summary import finding_lines, window_line
from fsops.performance.result import Performance
from fsops.performance.sentences import prediction_notes
from fsops.pipeline.job import Job
from fsops.pipeline.publish import Publication
from fsops.pipeline.review import report, situation
from fsops.scoring.window import ScoredWindow
from fsops.selection.result import Selection
from fsops.windows import Window

HEADLINE_COLUMNS = ["rank", "frs", "fss", "fges", "mean_fges", "psi", "status"]
_FEATURES_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    monitor: Monitor
    as_of: datetime
    scored: ScoredWindow
    alerts: list[Alert]
    """Every finding, whether or not it is part of an incident."""
    situation: Situation
    publication: Publication | None
    labelled: ScoredWindow | None = None
    """Under a label delay, the newest window whose labels are due. The selection was made on it."""

    @property
    def incidents(self) -> list[Incident]:
        """The open ones, snoozed or not, the costliest first."""
        return list(self.situation.incidents)

    @property
    def performance(self) -> Performance | None:
        """The model's score in this window. None for a monitor with neither a label nor a model."""
        return self.situation.performance

    @property
    def selection(self) -> Selection | None:
        return self.situation.selection

    @property
    def window(self) -> Window:
        return self.scored.window

    @property
    def scores(self) -> pd.DataFrame:
        """One row a feature, best first, with the columns of `fsops.compare`."""
        return with_verdicts(self.scored.scores, self.alerts)

    @property
    def selected(self) -> list[str]:
        """The chosen features, best first. Empty if none were chosen, and then `notes` says why."""
        return list(self.selection.features) if self.selection else []

    @property
    def title(self) -> str:
        return window_line(self.monitor.name, self.scored, self.monitor.windows.zone)

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the scores or the selection."""
        return [*window_notes(self.scored, self.selection), *prediction_notes(self.performance)]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for what was not measured."""
        scored, selection = self.scored, self.selection
        columns = plain_columns(self.scores)
        return {
            "monitor": self.monitor.name,
            "window_start": scored.window.start.isoformat(),
            "window_end": scored.window.end.isoformat(),
            "reference_start": scored.reference and scored.reference.start.isoformat(),
            "reference_end": scored.reference and scored.reference.end.isoformat(),
            "rows": scored.rows,
            "labelled_rows": scored.labelled_rows,
            "reference_rows": scored.reference_rows,
            "scores": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
            "selected": self.selected,
            "selection": selection and asdict(selection),
            "alerts": [asdict(alert) for alert in self.alerts],
            "incidents": [incident.to_dict() for incident in self.incidents],
            "performance": self.performance and asdict(self.performance),
            "notes": self.notes,
            "mlflow": self.publication and asdict(self.publication),
        }

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """The report as one self-contained page, also written to `path` if one is given."""
        with Job(self.monitor) as job:
            page = report(job, self.as_of)
        if path is not None:
            write_atomically(path, page)
        return page

    def answers(self) -> list[Answer]:
        """How the model does, what is broken, and whether to retrain or change features."""
        return list(answers(self.situation).values())

    def findings(self) -> list[str]:
        """The alerts that are part of no incident."""
        return finding_lines(self.alerts, self.window, self.monitor.windows.zone)

    def _summary(self) -> list[str]:
        told = (line for answer in self.answers() for line in (answer.title, *answer.body))
        return [self.title, *told, *self.findings(), *self.notes]

    def __repr__(self) -> str:
        return "\n".join(self._summary())

    def _repr_html_(self) -> str:
        title, *lines = map(escape, self._summary())
        table = self.scores[HEADLINE_COLUMNS].head(_FEATURES_SHOWN).to_html(float_format="{:.4g}".format, na_rep="")
        return f"<h4>{title}</h4><ul>{''.join(f'<li>{line}</li>' for line in lines)}</ul>{table}"


def gather_result(
    job: Job,
    as_of: datetime,
    scored: ScoredWindow,
    alerts: list[Alert],
    selection: Selection | None,
    publication: Publication | None,
) -> Result:
    """What the stages returned, with what they left in history."""
    mature = job.monitor.windows.mature(as_of)
    earlier = (
        []
        if mature == scored.window
        else read_windows(job.history, job.monitor, as_of, since=mature.start, until=mature.end)
    )
    known = situation(job, as_of, selection)
    return Result(job.monitor, as_of, scored, alerts, known, publication, next(iter(earlier), None))
