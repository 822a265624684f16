"""`fsops init`: proposes the columns that hold a deployed model's predictions."""

import numpy as np
import pyarrow as pa

from fsops.data.label import class_names
from fsops.data.values import as_numbers
from fsops.models.deployed import ModelError
from fsops.models.label import Label
from fsops.models.metrics import auc
from fsops.onboarding.proposal_columns import Sample, texts_of
from fsops.onboarding.proposal_label import is_prediction, words_of
from fsops.performance.reading import Reading, holds_classes
from fsops.performance.scores import are_enough
from fsops.profiles.classes import Classes
from fsops.settings.scoring import ScoringSettings

_CHANCE_WORDS = {"p", "prob", "proba", "probability", "score", "pred", "predicted", "prediction"}
_NAMELESS, _OUTPUT_WORDS = {"label", "target", "y"}, {"p", "proba"}
_SHORTEST_STEM = 4
_BACKWARDS = 0.45  # of AUC


def prediction_columns(sample: Sample, label: str | None) -> list[str]:
    """One column, or one for each class, that a run could read as predictions of the label. Chances come first."""
    if not label:
        return []
    values = {name: texts_of(chunks) for name, chunks in sample.items() if chunks}
    classes = _classes(values[label])
    subjects = words_of(label).union(*map(words_of, classes or ()))
    chances = [name for name in values if classes and name != label and _are_chances(name, values[name], subjects)]
    named = [name for name in values if name != label and is_prediction(name, label)]
    # Beside the predicted class, a score that is never below a half is the confidence in that class.
    if classes and len(chances) == 1 and np.nanmin(as_numbers(values[chances[0]])[0]) >= 0.5:
        of_classes = [name for name in named if holds_classes(values[name], classes)]
        chances, named = ([], of_classes) if of_classes else (chances, named)
    for names in [chances] * (len(chances) > 1) + [[name] for name in (*chances, *named)]:
        output = pa.table({name: values[name] for name in names})
        try:
            predicted, invalid = Reading.of(output, classes, None).read(output)
        except ModelError:
            continue
        if np.isfinite(predicted).any() and not invalid.any() and (len(names) == 1 or _add_up_to_one(output)):
            return names
    return []


def positive_class(sample: Sample, label: str | None, prediction: list[str]) -> str | None:
    """The first of two classes, if a column holds its chances, as p_fraud does beside the labels fraud and legit."""
    if not label or len(prediction) != 1 or len(classes := _classes(labels := texts_of(sample[label])) or ()) != 2:
        return None
    chances = as_numbers(texts_of(sample[prediction[0]]))[0]
    truth = Classes(classes).codes(labels)
    known = np.isfinite(chances) & (truth < 2)
    if holds_classes(texts_of(sample[prediction[0]]), classes) or not are_enough(truth[known]):
        return None
    score = auc(truth[known], np.column_stack([-chances, chances])[known], np.ones(known.sum()))
    return classes[0] if score < _BACKWARDS else None


def _classes(labels: pa.ChunkedArray) -> tuple[str, ...] | None:
    numbers, unreadable = as_numbers(labels)
    if unreadable:
        return tuple(sorted(class_names(labels.unique()).unique().drop_null().to_pylist()))
    label = Label.of(pa.table({"label": numbers}), "label", ScoringSettings())
    return None if label.numeric else label.names


def _are_chances(name: str, values: pa.ChunkedArray, subjects: set[str]) -> bool:
    """Such as p_cancel for the label is_canceled, but not rain_probability."""
    words, numbers = words_of(name), as_numbers(values)[0]
    numbers = numbers[~np.isnan(numbers)]
    stems = {word[:_SHORTEST_STEM] for word in subjects | {"class", "model"}}
    fits = words & _CHANCE_WORDS and all(word[:_SHORTEST_STEM] in stems for word in words - _CHANCE_WORDS)
    # Beside a label that is just called `label`, the event in a name such as p_rain cannot be checked.
    fits = fits or (subjects & _NAMELESS and words & _OUTPUT_WORDS)
    return bool(fits and ((numbers >= 0) & (numbers <= 1)).all() and (numbers % 1).any())


def _add_up_to_one(output: pa.Table) -> bool:
    totals = np.sum([as_numbers(column)[0] for column in output.columns], axis=0)
    return not (np.abs(totals - 1) > 0.02).any()
