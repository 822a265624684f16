"""`fsops init`: proposes the label by the columns' names. A wrong label misleads more than none."""

import re
from collections.abc import Mapping

import pyarrow as pa

from fsops.data.label import MAX_CLASSES, class_names

# These name the label whatever else the table holds.
_LABEL_WORDS = {"label", "target"}
# These often do, but a class may be a cabin's, and a y a coordinate.
_USUAL_WORDS = {*_LABEL_WORDS, "y", "class", "outcome"}
# These name an event to predict, in a column of two values.
_EVENT_WORDS = {"churn", "churned", "fraud", "late", "canceled", "cancelled", "converted", "clicked"}
_EVENT_WORDS |= {"defaulted", "failed", "survived", "subscribed"}
# Beside those, these change no meaning. Any other word may: late_checkout, private_label, prior_fraud.
_FILLERS = {"is", "has", "was", "did", "flag", "true", "actual", "binary", "clf"}
_PREDICTION_WORDS = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "proba", "hat", "yhat"}
_SCORE_WORDS = {"prob", "probability", "score", "logit", "model", "p"}


def words_of(name: str) -> set[str]:
    """orderDate, order_date and ORDER DATE all hold `order` and `date`."""
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def is_prediction(name: str, label: str | None) -> bool:
    """Whether the name is that of a model's output for the label: y_pred or churn_score, but not predicted_rain."""
    words = words_of(name)
    subjects = _USUAL_WORDS | _EVENT_WORDS if label is None else _USUAL_WORDS | words_of(label)
    of_the_label = words <= subjects | _FILLERS | _PREDICTION_WORDS | _SCORE_WORDS
    return of_the_label and bool(words & _PREDICTION_WORDS or (words & _SCORE_WORDS and words & subjects - _FILLERS))


def choose_label(sample: Mapping[str, pa.ChunkedArray], texts: set[str]) -> tuple[str | None, str]:
    """The label and the reason. Where there is doubt there is none, and the reason names the candidates."""
    classes = {
        name: len(class_names(values.unique()[: MAX_CLASSES + 2]).unique().drop_null())
        for name, values in sample.items()
        if not is_prediction(name, None)
    }
    possible = [name for name, count in classes.items() if count > 1 and (count <= MAX_CLASSES or name not in texts)]
    named = [name for name in possible if _names_a_label(name, classes[name], sample)]
    certain = [name for name in named if words_of(name) & _LABEL_WORDS] or named
    # A bare `class` is too often a feature, unless it has two values.
    if len(certain) == 1 and (words_of(certain[0]) != {"class"} or classes[certain[0]] == 2):
        return certain[0], "by its name"
    hinted = [name for name in possible if words_of(name) & (_USUAL_WORDS | _EVENT_WORDS)]
    candidates = list(dict.fromkeys([*named, *hinted, *(name for name in possible if classes[name] == 2)]))
    hint = f" Candidates: {', '.join(map(repr, candidates[:8]))}." if candidates else ""
    return (
        None,
        f"No label stands out, so only drift is scored. Name the class or the quantity to predict.{hint}",
    )


def _names_a_label(name: str, classes: int, names: Mapping[str, object]) -> bool:
    words = words_of(name) - _FILLERS
    if words == {"y"} and classes > 2 and {"x", "X"} & names.keys():
        return False
    return bool(words) and words <= (_USUAL_WORDS | _EVENT_WORDS if classes == 2 else _USUAL_WORDS)
