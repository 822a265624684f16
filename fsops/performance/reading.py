"""Reads a model's output, or logged predictions, as numbers or as a chance for each class of the label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.label import class_names
from fsops.data.values import as_numbers, as_text
from fsops.models.deployed import ModelError

# Chances that were rounded or held as float32 may pass their bounds by a little.
_ROUNDING = 1e-6
_MOST_PLACEHOLDERS = 3


@dataclass(frozen=True)
class Reading:
    form: Literal["number", "positive chance", "chances", "class"]
    names: tuple[str, ...] = ()
    """The label's classes, and any others that the model knows."""
    columns: tuple[int, ...] = ()
    """For "chances": the class of each column."""

    @classmethod
    def of(cls, output: pa.Table, label_names: Sequence[str] | None, classes: Sequence[Any] | None) -> Self:
        """`label_names` is None for a numeric label. `classes` are those of the output's columns, if known."""
        if label_names is None:
            if output.num_columns != 1:
                raise ModelError(
                    f"The label is a number, but there are {output.num_columns} predictions a row. "
                    "Give one, or set scoring.label_kind to classes."
                )
            return cls("number")
        names = tuple(label_names)
        if output.num_columns > 1:
            given = _given_classes(output.column_names, names, classes)
            # Rows that lack one of two classes cannot say which is the positive one.
            names = tuple(dict.fromkeys((*names, *given) if len(names) > 1 else (*given, *names)))
            return cls("chances", names, tuple(map(names.index, given)))
        if holds_classes(output.column(0), names):
            return cls("class", tuple(dict.fromkeys([*names, *names_of(output.column(0).unique().drop_null())])))
        if len(names) > 2:
            raise ModelError(
                f"The label has {len(names)} classes ({', '.join(names[:12])}), but there is one prediction a row. "
                "If some are new spellings of others, mend the labels. Otherwise give a column of chances for each "
                "class, or set scoring.label_kind to numeric."
            )
        return cls("positive chance", names)

    def read(self, output: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Numbers or (rows, classes) chances, with NaN for a row that is missing or invalid; and the invalid rows."""
        if self.form == "class":
            found = pc.index_in(class_names(as_text(output.column(0))), pa.array(self.names, pa.large_string()))
            table = np.vstack([np.eye(len(self.names)), np.full(len(self.names), np.nan)])
            return table[found.fill_null(-1).to_numpy()], np.zeros(output.num_rows, bool)
        numbers = np.column_stack([as_numbers(column)[0] for column in output.columns])
        if self.form == "number":
            return np.where(np.isinf(numbers[:, 0]), np.nan, numbers[:, 0]), np.isinf(numbers[:, 0])
        invalid = np.asarray(((numbers < -_ROUNDING) | (numbers > 1 + _ROUNDING)).any(axis=1))
        numbers = numbers.clip(0, 1)
        if self.form == "positive chance":
            chances = np.hstack([1 - numbers, numbers])
        else:
            chances = np.zeros((len(numbers), len(self.names)))
            chances[:, self.columns] = numbers
            with np.errstate(invalid="ignore"):
                chances /= chances.sum(axis=1, keepdims=True)
        chances[invalid | np.isnan(chances).any(axis=1)] = np.nan
        return chances, invalid


def placeholders(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Marks the logged numbers, such as -9999, that stand for no prediction: a few values far from all the labels."""
    known = predicted[np.isfinite(predicted)]
    if not len(labels) or not len(known):
        return np.zeros(len(predicted), bool)
    is_whole = predicted % 1 == 0
    fractions = known[known % 1 != 0]
    usual = np.append(labels, np.quantile(fractions if len(fractions) > len(known) / 4 else known, [0.25, 0.75]))
    is_far = (predicted < usual.min() - np.ptp(usual)) | (predicted > usual.max() + np.ptp(usual))
    if usual.min() >= 0 and len(fractions) > len(known) / 4:  # beside prices, -9999 is not far out
        is_far |= is_whole & (predicted < 0)
    values, counts = np.unique(predicted[is_far], return_counts=True)
    # A model that extrapolates gives each row a value of its own, and is rightly scored on it.
    values = values[(counts > 1) | (values % 1 == 0)]
    return np.isin(predicted, values if np.ptp(usual) and len(values) <= _MOST_PLACEHOLDERS else [])


def holds_classes(column: pa.ChunkedArray, names: Sequence[str]) -> bool:
    """Whether predictions are classes. Text need only name some of the label's, as a rare one may not have come."""
    distinct = column.unique().drop_null()
    numbers, unreadable = as_numbers(distinct)
    known = np.isin(names_of(distinct.filter(~np.isnan(numbers)) if not unreadable else distinct), names)
    return bool(len(known)) and bool(known.any() if unreadable else known.all())


def _given_classes(columns: Sequence[str], names: tuple[str, ...], classes: Sequence[Any] | None) -> list[str]:
    """Each column's class: as the model names it, by the ending of the column's name, or else by position."""
    if classes is not None:
        given = names_of(pa.array(list(classes)))
        if len(given) != len(columns):
            raise ModelError(
                f"The model gives {len(columns)} chances a row, but knows only the classes {', '.join(given[:12])}. "
                "Train it on rows that hold every class."
            )
        # Where each side has a class that the other lacks, they are two code books, however much they overlap.
        if set(given) >= set(names) or set(given) < set(names):
            return given
    else:
        endings = [class_ending(column, names) for column in columns]
        # A rare class may be in none of these rows.
        given = [ending or column for ending, column in zip(endings, columns, strict=True)]
        if len(set(given)) == len(columns) and (None not in endings or (names and set(names) <= set(given))):
            return given
        given = list(map(str, range(len(columns))))
    # XGBoost and LightGBM's boosters know classes only by their positions.
    numbered = given == list(map(str, range(len(columns))))
    if numbered and len(columns) == len(names):
        return list(names)
    if numbered and (len(names) < 2 or set(names) < set(given)):
        return given
    raise ModelError(
        f"The predictions are for the classes {', '.join(given[:12])}, but the label has {', '.join(names[:12])}. "
        "Check source.label, or write model.prediction as {class: column}."
    )


def class_ending(column: str, names: Sequence[str]) -> str | None:
    fitting = [name for name in names if re.search(rf"(?<![^\W_]){re.escape(name)}$", column.lower())]
    return max(fitting, key=len, default=None)


def names_of(values: pa.Array) -> list[str]:
    return [name for name in class_names(as_text(values)).to_pylist() if name]
