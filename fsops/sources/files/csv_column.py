"""Decides the type of a CSV column from all its cells, and converts them. No window's values decide alone."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.spelling import Spelling
from fsops.sources.text_numbers import cast_or_none, currency_signs, plain_numbers, undecorated, without_unit
from fsops.sources.times import is_placeholder, looks_like_time

# What tools write for a missing value, and nobody for a category.
NEVER_VALUES = frozenset(
    {"", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "<NA>", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!"}
)
# Among numbers these are missing too. Among words they may be Namibia, no discount, or the class that is not "+".
MISSING_MARKS = NEVER_VALUES | {
    *("NA", "na", "N.A.", "n.a.", "NAN", "-nan", "null", "Null", "(null)", "None", "none", "nil", "missing"),
    *("?", ".", "-", "--", "\u2013", "\u2014"),
}

_MARKS = pa.array(sorted(MISSING_MARKS))
_BOOLEANS = {"true", "false"}
_WORDS_KEPT = 50
_NUMBERS_PER_WORD = 3
# A column with a word among this few values is a category. So is one with more, if the words are no rarity.
_FEW_VALUES = 20
_SOME_VALUES = 100
_STRAY_SHARE = 0.01
_MONTH = re.compile(r"\d{4}[-/]\d\d")
_TWO_READINGS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass
class Survey:
    """What a column's cells look like, gathered a batch at a time."""

    unit: str | None = None
    """To take off the end of each cell."""
    numbers: int = 0
    words: int = 0
    some_numbers: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Distinct ones, up to as many as it takes to outweigh the words that are kept."""
    some_words: dict[str, None] = field(default_factory=dict)
    marks: Counter[str] = field(default_factory=Counter)
    currencies: set[str] = field(default_factory=set)
    decimals: Counter[str] = field(default_factory=Counter)
    """For each decimal mark, the cells that are numbers under it alone."""
    doubtful: str | None = None
    """A cell such as 1.234, which is another number under each mark."""
    whole: bool = True
    plain: bool = True
    """Whether Arrow can convert the cells as they stand."""

    def add(self, cells: pa.Array) -> None:
        if self.plain and self._add_bare(cells, "."):
            return
        self.plain = False
        cells = pc.utf8_trim_whitespace(cells)
        marked = pc.is_in(cells, _MARKS)
        self.marks.update({each["values"]: each["counts"] for each in cells.filter(marked).value_counts().to_pylist()})
        cells = without_unit(cells.filter(pc.invert(marked)).drop_null(), self.unit)
        if not (self._add_bare(cells, ".") or self._add_bare(cells, ",")):
            self._add_varied(*cells.value_counts().flatten())

    def _add_bare(self, cells: pa.Array, decimal: str) -> bool:
        """The quick way, which takes only a batch of nothing but numbers without separators or signs of currency."""
        if (numbers := cast_or_none(cells, pa.float64(), decimal)) is None:
            return False
        count = len(cells) - cells.null_count
        self.numbers += count
        self._keep_some(numbers)
        self.whole = self.whole and cast_or_none(cells, pa.int64()) is not None
        if self.whole:
            return True
        if not self.decimals[decimal]:
            marked = cells.filter(pc.match_substring(cells, decimal))
            if pc.match_substring_regex(marked, _TWO_READINGS).true_count == len(marked):
                self.doubtful = marked[0].as_py() if len(marked) else self.doubtful
                return True
        self.decimals[decimal] += count
        return True

    def _add_varied(self, texts: pa.Array, counts: pa.Array) -> None:
        def rows(mask: pa.Array) -> int:
            return pc.sum(counts.filter(mask), min_count=0).as_py()

        bare = undecorated(texts)
        point, comma = plain_numbers(bare, "."), plain_numbers(bare, ",")
        readable = pc.or_(point.is_valid(), comma.is_valid())
        self.numbers += rows(readable)
        self.currencies |= currency_signs(texts.filter(readable))
        self.words += rows(pc.invert(readable))
        self._keep_some(pc.coalesce(point, comma))
        if len(self.some_words) < _WORDS_KEPT:
            self.some_words |= dict.fromkeys(texts.filter(pc.invert(readable))[:_WORDS_KEPT].to_pylist())
        self.decimals["."] += rows(pc.and_not(point.is_valid(), comma.is_valid()))
        self.decimals[","] += rows(pc.and_not(comma.is_valid(), point.is_valid()))
        if len(doubtful := bare.filter(pc.not_equal(point, comma))):
            self.doubtful, self.whole = doubtful[0].as_py(), False
        self.whole = self.whole and cast_or_none(pc.coalesce(point, comma), pa.int64()) is not None

    def _keep_some(self, numbers: pa.Array) -> None:
        if len(self.some_numbers) < (most := _NUMBERS_PER_WORD * _WORDS_KEPT):
            distinct = numbers.drop_null().unique()[:most].cast(pa.float64())
            self.some_numbers = np.union1d(self.some_numbers, distinct.to_numpy())

    @property
    def is_numbers(self) -> bool:
        """Mostly numbers, or many different numbers beside a few words such as "n.d." and "below limit"."""
        few_words = len(self.some_words) < min(_WORDS_KEPT, len(self.some_numbers) / _NUMBERS_PER_WORD)
        return (self.numbers >= self.words or few_words) and not self._is_codes and len(self.currencies) < 2

    @property
    def _is_codes(self) -> bool:
        """A few values that repeat, some of them words: 0, 1, 2 and 3+."""
        distinct = len(self.some_numbers) + len(self.some_words)
        are_stray = self.words < _STRAY_SHARE * (self.numbers + self.words)
        repeat = self.numbers >= 2 * len(self.some_numbers)
        return bool(self.words) and repeat and distinct <= (_FEW_VALUES if are_stray else _SOME_VALUES)

    @property
    def is_booleans(self) -> bool:
        are_bits = self.whole and set(self.some_numbers) <= {0, 1}  # as another file of the folder may write them
        return bool(self.words) and are_bits and {word.lower() for word in self.some_words} <= _BOOLEANS

    @property
    def is_times(self) -> bool:
        if self.words <= self.numbers:
            return False
        words = pa.array(list(self.some_words))
        dates = words.filter(pc.invert(is_placeholder(words))).to_pylist()
        # Names of periods, such as 2024Q1, are fair categories. 2024-01 is how pandas writes a month.
        return bool(dates) and all(looks_like_time(text, or_period=bool(_MONTH.fullmatch(text))) for text in dates)

    @property
    def decimal(self) -> str | None:
        """The decimal mark, where the column's own cells show it."""
        return max(".,", key=self.decimals.__getitem__) if self.decimals.total() else None


def without(cells: pa.Array, marks: Collection[str]) -> pa.Array:
    """The cells trimmed, and null where they are one of `marks`."""
    cells = pc.utf8_trim_whitespace(cells)
    marked = pc.is_in(cells, pa.array(sorted(marks), pa.string()))
    return pc.if_else(marked, None, cells) if marked.true_count else cells


def canonical(texts: pa.Array) -> pa.Array:
    """One spelling for texts that look the same: a Mac splits off accents, and web pages bring no-break spaces."""
    if not pc.string_is_ascii(texts).false_count:
        return texts
    encoded = texts.dictionary_encode()
    respelt = [unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in encoded.dictionary.to_pylist()]
    return pa.array(respelt, pa.string()).take(encoded.indices)


@dataclass(frozen=True)
class TextColumn:
    missing: frozenset[str]
    type: pa.DataType = field(default_factory=pa.string)
    spelling: Spelling = field(default_factory=Spelling)

    def convert(self, cells: pa.Array) -> pa.Array:
        """As text, or as booleans."""
        return without(canonical(cells), self.missing).cast(self.type)


@dataclass(frozen=True)
class NumberColumn:
    survey: Survey
    spelling: Spelling

    @property
    def type(self) -> pa.DataType:
        return pa.int64() if self.survey.whole else pa.float64()

    def convert(self, cells: pa.Array) -> pa.Array:
        """As numbers. If any cell is no number, as text in which all the others are spelt plainly."""
        decimal = self.spelling.decimal
        if self.survey.plain and (decimal == "." or self.survey.whole):
            numbers = cells.cast(self.type)
        else:
            cells = without_unit(without(cells, MISSING_MARKS), self.spelling.unit)
            numbers = cast_or_none(cells, self.type, decimal)
        if numbers is not None:
            return self._without_sentinels(numbers, numbers)
        respelt = plain_numbers(undecorated(cells), decimal)
        numbers = respelt.cast(self.type)
        readable = respelt.null_count == cells.null_count
        return self._without_sentinels(numbers if readable else pc.coalesce(respelt, cells), numbers)

    def _without_sentinels(self, values: pa.Array, numbers: pa.Array) -> pa.Array:
        """They are compared as numbers, so that -200 also stands for -200,0."""
        if not self.spelling.sentinels:
            return values
        return pc.if_else(
            pc.is_in(numbers.cast(pa.float64(), safe=False), pa.array(self.spelling.sentinels)), None, values
        )
