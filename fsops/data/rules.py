"""The user's own rules on a feature's values, and how many rows break them."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import Kind, match_columns
from fsops.data.spill import Rows
from fsops.data.values import as_numbers, as_text
from fsops.errors import SettingsError
from fsops.settings.alerts import AlertSettings, FeatureThresholds

RuleName = Literal["min", "max", "allowed", "max_missing"]
_NAMES: tuple[RuleName, ...] = ("min", "max", "allowed", "max_missing")


class Rule(NamedTuple):
    feature: str
    kind: Kind
    name: RuleName
    limit: Any  # a number, or for `allowed` a list: of numbers, or of levels as `as_text` spells them


class Violation(NamedTuple):
    rule: Rule
    rows: int
    example: str | None = None  # the greatest value that breaks `max`, and otherwise the least that breaks the rule


def rules_of(settings: AlertSettings, features: Mapping[str, Kind]) -> list[Rule]:
    """A name wins over a pattern, and a later pattern over an earlier one. A pattern's bounds pass over categories."""
    limits: dict[str, dict[RuleName, Any]] = {}
    for pattern in sorted(settings.features, key=lambda pattern: pattern in features):
        given = {name: limit for name in _NAMES if (limit := getattr(settings.features[pattern], name)) is not None}
        for feature in match_columns([pattern], features, "alerts.features", strict=False) if given else ():
            fitting = {name: limit for name, limit in given.items() if _fits(name, limit, features[feature])}
            limits.setdefault(feature, {}).update(fitting)
    rules = []
    for feature, own in sorted(limits.items()):
        try:
            FeatureThresholds(**{str(name): limit for name, limit in own.items()})
        except SettingsError as error:
            raise SettingsError(f"alerts.features: The rules that match {feature!r} contradict: {error}") from None
        kind = features[feature]
        rules += [Rule(feature, kind, name, _spelled(name, limit, kind)) for name, limit in own.items()]
    return rules


def check_rules(settings: AlertSettings, features: Mapping[str, Kind], gone: Collection[str] = ()) -> None:
    """Refuse a rule that applies to no feature, since it would never be broken. Those on `gone` columns pass."""
    for pattern, own in settings.features.items():
        if match_columns([pattern], gone, "alerts.features", strict=False):
            continue
        for name in (name for name in _NAMES if getattr(own, name) is not None):
            matched = match_columns([pattern], features, "alerts.features (rules apply to features only)")
            if not any(_fits(name, getattr(own, name), features[feature]) for feature in matched):
                wanted = "category, as its values are not all numbers" if name == "allowed" else "number"
                raise SettingsError(
                    f"alerts.features: The rule `{name}` of {pattern!r} matches no feature"
                    + (f" that is a {wanted}." if matched else ".")
                    + " Change the rule, or features.numeric or features.categorical."
                )


def _fits(name: RuleName, limit: Any, kind: Kind) -> bool:
    if name == "allowed" and kind == "number":
        return not as_numbers(pa.array([value for value in limit if isinstance(value, str)], pa.string()))[1]
    return name not in ("min", "max") or kind == "number"


def _spelled(name: RuleName, limit: Any, kind: Kind) -> Any:
    if name != "allowed":
        return limit
    if kind == "number":
        return sorted({float(value) for value in limit})
    # YAML reads true and 1.0 as values, whereas the column may hold them as text.
    numbers = [float(value) for value in limit if not isinstance(value, str)]
    texts = [*map(str, limit), *(str(value).lower() for value in limit if isinstance(value, bool))]
    return sorted({*texts, *as_text(pa.array(numbers, pa.float64())).to_pylist()})


def count_violations(rows: Rows, rule: Rule) -> Violation:
    """Of `min`, `max` or `allowed`. A missing value breaks none of them."""
    count = 0
    examples: list[Any] = []
    for chunk in rows:
        column = chunk.column(rule.feature)
        if rule.kind == "category":
            values = as_text(column).drop_null()
            wrong = values.filter(pc.invert(pc.is_in(values, pa.array(rule.limit, values.type))))
        else:
            numbers = as_numbers(column)[0]
            passes = {"min": np.greater_equal, "max": np.less_equal, "allowed": np.isin}[rule.name]
            wrong = pa.array(numbers[~passes(numbers, rule.limit) & ~np.isnan(numbers)])  # type: ignore[operator]
        count += len(wrong)
        examples += pc.min_max(wrong).as_py().values() if len(wrong) else []
    return violation(rule, count, (max if rule.name == "max" else min)(examples, default=None))


def violation(rule: Rule, rows: int, example: object) -> Violation:
    return Violation(rule, rows, as_text(pa.array([example]))[0].as_py())
