"""What a reader should know before trusting a window's scores or its selection."""

from fsops.scoring.status import OF_THE_WINDOW
from fsops.scoring.window import LOW_COVERAGE, ScoredWindow
from fsops.selection.result import Selection


def window_notes(scored: ScoredWindow, selection: Selection | None) -> list[str]:
    scores = scored.scores
    limited = scores["status"].isin([*OF_THE_WINDOW, "awaiting_labels"]) & (scores["status"] != "ok")
    notes = [*scored.notes, *(f"{reason[0].upper()}{reason[1:]}." for reason in scores["reason"][limited].unique())]
    if scored.labelled_rows and scored.labelled_rows < LOW_COVERAGE * scored.rows:
        coverage = scored.labelled_rows / scored.rows
        notes.append(f"Label coverage is {coverage:.0%}. If labels arrive late, set windows.label_delay.")
    return [*notes, *(selection.notes if selection else ())]
