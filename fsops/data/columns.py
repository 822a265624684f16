"""Which columns are features, and of what kind. Only types and settings decide, never a window's values."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

import pyarrow as pa

from fsops.errors import InputError, SettingsError, did_you_mean
from fsops.settings.source import FeatureSettings

Kind = Literal["number", "category"]

MAX_FEATURES = 50_000
MAX_NAME_LENGTH = 400

# What pandas calls the row numbers that it saves with a filtered frame.
_PANDAS_INDEX = "__index_level_"
_TYPES = pa.types
_NUMBERS = (
    _TYPES.is_floating,
    _TYPES.is_integer,
    _TYPES.is_decimal,
    _TYPES.is_boolean,
    _TYPES.is_duration,
    _TYPES.is_null,
)
_TEXTS = (_TYPES.is_string, _TYPES.is_large_string, _TYPES.is_string_view)


@dataclass(frozen=True)
class Unscored:
    """A column that is listed among the scores with a status in place of numbers."""

    status: Literal["unsupported", "identifier", "added", "removed", "type_changed"]
    reason: str


ADDED = Unscored("added", "the reference lacks this column")
REMOVED = Unscored("removed", "only the reference has this column")


@dataclass(frozen=True)
class Columns:
    """The role of each column, under the source's own names."""

    features: dict[str, Kind]
    label: str | None = None
    time: str | None = None
    segments: tuple[str, ...] = ()
    unscored: dict[str, Unscored] = field(default_factory=dict)
    keys: tuple[str, ...] = ()  # those that are numbers or text, which are read to find repeated rows
    model_inputs: tuple[str, ...] = ()  # what the user's model takes or has predicted, features or not

    @property
    def needed(self) -> list[str]:
        """The columns to read."""
        roles = [*filter(None, (self.time, self.label)), *self.segments, *self.keys]
        return list(dict.fromkeys([*roles, *self.features, *self.model_inputs]))


def is_text(dtype: pa.DataType) -> bool:
    return any(test(dtype) for test in _TEXTS)


def kind_of(dtype: pa.DataType) -> Kind | None:
    """None for a type that cannot be scored: dates, JSON, arrays, binary."""
    for test in _NUMBERS:
        if test(dtype):
            return "number"
    if _TYPES.is_dictionary(dtype):
        return "category" if kind_of(dtype.value_type) else None
    return "category" if is_text(dtype) else None


def find_column(name: str, names: Collection[str], setting: str) -> str:
    """The source's spelling of a configured name. Case and invisible differences do not count where only one fits."""
    if name in names:
        return name
    fits = [candidate for candidate in names if _as_it_looks(candidate) == _as_it_looks(name)]
    if len(fits) == 1:
        return fits[0]
    if fits:
        raise SettingsError(f"{setting}: {name!r} could be any of {fits}. Spell it in the column's own case.")
    raise SettingsError(f"{setting}: There is no column {name!r}. {did_you_mean(name, names)}")


def _as_it_looks(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def match_columns(patterns: Iterable[str], names: Collection[str], setting: str, *, strict: bool = True) -> set[str]:
    """The columns that names or patterns stand for. Only * and ? make a pattern. If `strict`, a name must exist."""
    found: set[str] = set()
    for pattern in patterns:
        if pattern not in names and ("*" in pattern or "?" in pattern):
            glob = pattern.casefold().replace("[", "[[]")
            found.update(name for name in names if fnmatchcase(name.casefold(), glob))
        elif strict or pattern in names or _as_it_looks(pattern) in map(_as_it_looks, names):
            found.add(find_column(pattern, names, setting))
    return found


def plan_columns(
    schema: pa.Schema,
    settings: FeatureSettings,
    *,
    label: str | None = None,
    time: str | None = None,
    keys: Sequence[str] = (),
    segments: Sequence[str] = (),
    strict: bool = True,
) -> Columns:
    """Check the settings against a schema, and give each column its role. See `match_columns` for `strict`."""
    types = types_by_name(schema)
    label = None if label is None else find_column(label, types, "label")
    time = None if time is None else find_column(time, types, "time")
    key_columns = match_columns(keys, types, "key", strict=strict)
    include, exclude, categorical, numeric = (
        match_columns(getattr(settings, setting), types, f"features.{setting}", strict=strict)
        for setting in ("include", "exclude", "categorical", "numeric")
    )
    if both := categorical & numeric:
        raise SettingsError(f"{min(both)!r} is in features.categorical and features.numeric. Remove it from one.")
    if label is not None and not kind_of(types[label]):
        raise InputError(f"The label {label!r} is of type {types[label]}. Cast it to text or a number.")

    features: dict[str, Kind] = {}
    unscored: dict[str, Unscored] = {}
    for name, dtype in sorted(types.items()):
        if name in (label, time) or name in exclude or (settings.include and name not in include):
            continue
        if name.startswith(_PANDAS_INDEX):
            continue
        kind = kind_of(dtype)
        if name in key_columns:
            unscored[name] = Unscored("identifier", "a key of the table")
        elif name in categorical and (kind or _TYPES.is_temporal(dtype)):
            features[name] = "category"
        elif kind:
            features[name] = "number" if name in numeric else kind
        else:
            unscored[name] = Unscored("unsupported", f"values of type {dtype} are neither numbers nor categories")
    _check_limits(features)
    by = tuple(
        find_column(name, types, "segments")
        for name in segments
        if match_columns([name], types, "segments", strict=strict)
    )
    if {label, time} & set(by):
        raise SettingsError("segments: Neither the label nor the time can be a segment. Choose another column.")
    readable = tuple(name for name in unscored if name in key_columns and kind_of(types[name]))
    return Columns(features, label, time, by, unscored, readable)


def types_by_name(schema: pa.Schema) -> dict[str, pa.DataType]:
    names = schema.names
    types = dict(zip(names, schema.types, strict=True))
    if len(types) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"More than one column is named {repeated!r}. Rename or drop one of them.")
    return types


def _check_limits(features: Collection[str]) -> None:
    if not features:
        raise InputError("No column is left to score. Check features.include, features.exclude and the columns' types.")
    if len(features) > MAX_FEATURES:
        raise InputError(f"{len(features):,} features are past the limit of {MAX_FEATURES:,}. Use features.include.")
    if len(longest := max(features, key=len)) > MAX_NAME_LENGTH:
        raise InputError(f"The name {longest[:40]!r}... has over {MAX_NAME_LENGTH} characters. Rename or exclude it.")
