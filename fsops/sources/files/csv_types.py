"""Gives each CSV column its type, from the settings, its own cells, and the habits of the whole file."""

from collections import Counter
from collections.abc import Iterator, Mapping

import pyarrow as pa

from fsops.data.columns import match_columns
from fsops.data.spelling import Spelling
from fsops.errors import NeedsSettingError
from fsops.settings.source import FeatureSettings, SourceSettings
from fsops.sources.files.csv_column import MISSING_MARKS, NEVER_VALUES, NumberColumn, Survey, TextColumn
from fsops.sources.text_numbers import plain_numbers
from fsops.sources.times import UTC_TIME

_NEVER_CLASSES = {"NA", "null", "?"}
_HABIT_RATIO = 10


class CsvTypes:
    def __init__(self, surveys: Mapping[str, Survey], settings: SourceSettings, features: FeatureSettings) -> None:
        self._surveys = surveys
        self._settings = settings
        self._categorical = match_columns(features.categorical, surveys, "features.categorical", strict=False)
        self._numeric = match_columns(features.numeric, surveys, "features.numeric", strict=False)
        self._label = match_columns(filter(None, [settings.label]), surveys, "source.label", strict=False)

        # What the columns of numbers show is this file's way to write, and settles doubt in the others.
        numbers = [survey for survey in surveys.values() if survey.is_numbers and survey.numbers]
        self._usual_marks = sum((survey.marks for survey in numbers), Counter[str]())
        decimals = {survey.decimal for survey in numbers if survey.decimal}
        self._usual_decimal = decimals.pop() if len(decimals) == 1 else None

        self.columns = {name: self._decide(name, survey) for name, survey in surveys.items()}
        """How to convert each column. None for one of times."""
        self.schema = pa.schema({name: column.type if column else UTC_TIME for name, column in self.columns.items()})

    def refuse_doubt(self, name: str, commas_delimit: bool) -> None:
        """Only for a column that is read, so that one which is left out holds nothing up."""
        doubtful = self._surveys[name].doubtful
        if not doubtful or not isinstance(self.columns[name], NumberColumn) or self._decimal(name):
            return
        if not (commas_delimit and "." in doubtful):
            point, comma = (float(plain_numbers(pa.array([doubtful]), mark)[0].as_py()) for mark in ".,")
            raise NeedsSettingError(
                f"Column {name!r} holds {doubtful!r}, which may be {point:.10g} or {comma:.10g}. "
                "Set source.csv.decimal to '.' for the first, or ',' for the second."
            )

    def remarks(self, name: str) -> Iterator[str]:
        survey, column = self._surveys[name], self.columns[name]
        if isinstance(column, NumberColumn):
            if column.spelling.decimal == "," and not survey.whole:
                yield "decimal commas"
            if survey.unit:
                yield f"in {survey.unit}"
            if survey.words:
                yield f"{survey.words:,} cells such as {next(iter(survey.some_words))[:30]!r} are no numbers"
        missing = column.missing if isinstance(column, TextColumn) else MISSING_MARKS
        if marks := sorted(survey.marks.keys() & missing - {""}):
            yield f"{' and '.join(map(repr, marks))} read as missing"
        if kept := sorted(survey.marks.keys() - missing):
            yield f"{' and '.join(map(repr, kept))} kept as a value"

    def _decimal(self, name: str) -> str | None:
        return self._settings.csv.decimal or self._surveys[name].decimal or self._usual_decimal

    def _is_a_value(self, mark: str, survey: Survey) -> bool:
        """Such as None beside Severe, or - beside +, although the file's columns of numbers use it for missing."""
        is_one_of_two = len(survey.some_words) + len(survey.some_numbers) == 1
        is_stray_elsewhere = survey.marks[mark] > _HABIT_RATIO * self._usual_marks[mark]
        return mark not in _NEVER_CLASSES and (is_one_of_two or is_stray_elsewhere)

    def _decide(self, name: str, survey: Survey) -> NumberColumn | TextColumn | None:
        if name not in self._categorical:
            if name.casefold() == self._settings.time.casefold() or survey.is_times:
                return None
            if survey.is_booleans:
                return TextColumn(MISSING_MARKS, pa.bool_())
            if survey.is_numbers or name in self._numeric:
                sentinels = plain_numbers(pa.array(self._settings.csv.missing_in(name), pa.string()), ".")
                numbers = tuple(map(float, sentinels.drop_null().to_pylist()))
                return NumberColumn(survey, Spelling(self._decimal(name) or ".", survey.unit, numbers))
        marks = {mark for mark in self._usual_marks if not self._is_a_value(mark, survey)}
        marks |= _NEVER_CLASSES if name in self._label else set()
        # Among countries, states or continents, NA is one of them.
        two_letters = all(len(word) == 2 and word.isupper() for word in survey.some_words) and not survey.numbers
        return TextColumn(NEVER_VALUES | (marks - {"NA"} if two_letters or name in self._categorical else marks))
