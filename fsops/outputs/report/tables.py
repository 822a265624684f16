"""The rows of the report's tables."""

from collections import Counter
from typing import Any

import pandas as pd

from fsops.alerts.detection import with_verdicts
from fsops.outputs.review import Review
from fsops.scoring.status import OF_THE_WINDOW

_BEST_SHOWN = 3


def feature_table(review: Review) -> pd.DataFrame:
    """Best first. Drift is that of the window under review, and the rest that of the newest one with labels."""
    scores, ranked, selection = review.scored.scores, review.labelled.scores, review.selection
    chosen, reasons = (selection.features, selection.reasons) if selection else ((), {})
    names = ranked.index.append([scores.index, pd.Index(chosen)]).unique().rename("feature")
    table = ranked[["rank", "frs", "fss", "mean_fges"]].reindex(names).join(scores[["psi", "missing_share"]])
    # What holds for the whole window is said once, above the table.
    faults = scores["reason"][~scores["status"].isin([*OF_THE_WINDOW, "awaiting_labels"])].to_dict()
    return table.assign(
        chosen=names.isin(chosen),
        alert=with_verdicts(table, review.alerts)["drift_kind"].fillna(""),
        reason=[_reason(reasons.get(name, ""), faults.get(name, "")) for name in names],
    )


def _reason(of_selection: str, fault: str) -> str:
    return of_selection if fault in of_selection else "; ".join(filter(None, [fault, of_selection]))


def segment_table(review: Review) -> list[dict[str, Any]]:
    """Those with most alerts first, then the largest."""
    alerts = Counter(alert.segment for alert in review.alerts)
    return [
        {
            "name": part.segment,
            "rows": part.rows,
            "reference_rows": part.reference_rows,
            "alerts": alerts[part.segment],
            **{
                name: getattr(review.performance_by_segment.get(part.segment), name, None)
                for name in ("realised", "estimated")
            },
            "moved": part.scores["psi"].dropna().nlargest(1).to_dict(),
            "best": part.scores.index[part.scores["rank"].notna()][:_BEST_SHOWN].tolist(),
        }
        for part in sorted(review.segments, key=lambda part: (-alerts[part.segment], -part.rows))
    ]
