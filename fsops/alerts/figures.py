"""The numbers that an alert's words quote, kept beside the words so that the report can draw the very same ones."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Required, TypedDict, Unpack

Quantity = Literal[
    # Of a feature, from the counts of all rows.
    "psi", "missing", "mean", "sd", "least", "greatest", "share", "auc", "rate", "overall_rate",
    # Of a column's place in the schema.
    "present", "unreadable",
    # Of a feature, as breaks measure them on a sample.
    "level", "spread", "lower", "upper", "value_share", "new_share", "correlation",
    # Of the table, a rule and the model.
    "rows", "duplicates", "coverage", "class_share", "label_mean", "rule_rows", "realised", "estimated",
    "faulty_predictions", "prediction_agreement",
]  # fmt: skip


class Details(TypedDict, total=False):
    """Which rows a quantity is about, where it takes more than the alert's feature and segment to say."""

    values: list[str]
    """Levels, or the names of other bins. For `value_share` and `new_share`, one value."""
    interval: list[float | None]
    """The ends of a number's bin. None is an open end."""
    label: str
    """A class."""
    quantile: int
    """That class's position, for a numeric label, whose classes have other names in each window."""
    among: list[str]
    """The classes whose rows are counted, where not all are: those that both windows hold."""
    partner: str
    """The other feature of a correlation."""
    blamed: list[str]
    """The features that explain a fall. Empty if something else does, and absent if its cause is not known."""
    limit: float
    """What the user's setting allows."""
    reference: list[str]
    """The start and end, in ISO 8601, of the rows that `before` is of. Absent where it is what had been usual."""


class Figure(Details, total=False):
    quantity: Required[Quantity]
    before: Required[float | None]
    after: Required[float | None]


class Description(NamedTuple):
    words: str
    figures: Sequence[Figure]


def figure(quantity: Quantity, before: float | None, after: float | None, **details: Unpack[Details]) -> Figure:
    return {"quantity": quantity, "before": _finite(before), "after": _finite(after), **details}


def joined(parts: Sequence[Description], separator: str) -> Description:
    return Description(separator.join(part.words for part in parts), [each for part in parts for each in part.figures])


def _finite(number: float | None) -> float | None:
    """JSON has no infinity."""
    return float(number) if number is not None and math.isfinite(number) else None
