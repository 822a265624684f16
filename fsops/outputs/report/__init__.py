"""The report: one HTML file that needs no network. Python gathers its data, and its scripts draw the views."""

import base64
import json
import zlib
from typing import Any

from fsops.outputs.report.alerts import alert_data
from fsops.outputs.report.model import model_data
from fsops.outputs.report.page import fill
from fsops.outputs.report.scores import feature_names, score_data, segment_table
from fsops.outputs.report.windows import window_data
from fsops.outputs.review import Review
from fsops.scoring.window import WHOLE


def render(review: Review) -> str:
    """The same review always gives the same page."""
    data = _data(review)
    packed = zlib.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())
    # As base64, no name or value in it can end the script that holds it.
    return fill("page.html", review=review, newest=data["windows"][-1], data=base64.b64encode(packed).decode())


def _data(review: Review) -> dict[str, Any]:
    monitor, names, segments = review.monitor, feature_names(review), segment_table(review)
    # The newest window comes first, as it has the first claim on the page's room.
    reviews = [review.at(part) for part in reversed(review.past)]
    alerts, places = alert_data(review, reviews)
    windows = {each.window: window_data(each, names, places) for each in reviews}
    counts = review.archive.counts(review.labelled.window, WHOLE)
    return {
        "label": monitor.source.label,
        "isLabelNumeric": bool(counts and counts.bins.classes.edges is not None),
        "relevance": monitor.scoring.relevance,
        "shift": monitor.scoring.shift,
        "features": names.tolist(),
        "windows": [windows.get(window, {"name": review.short_name(window)}) for window in review.calendar],
        "scores": score_data(review, names, [row["name"] for row in segments]),
        "segments": segments,
        "alerts": alerts,
        "model": model_data(review),
    }
