"""A model's score in words."""

from fsops.performance.result import Performance


def unused_predictions(performance: Performance) -> str | None:
    counts = {"no prediction": performance.missing_predictions, "an impossible one": performance.invalid_predictions}
    if not any(counts.values()):
        return None
    if not performance.missing_predictions:
        counts = {"an impossible prediction": performance.invalid_predictions}
    found = " and ".join(
        f"{rows:,} {'row has' if rows == 1 else 'rows have'} {what}" for what, rows in counts.items() if rows
    )
    bounds = " Chances lie between 0 and 1, and numbers are finite." if performance.invalid_predictions else ""
    return f"{found}. The model's scores leave them out.{bounds}"
