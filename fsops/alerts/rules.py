"""The user's broken rules as alerts."""

from collections.abc import Callable, Sequence

from fsops.alerts.alert import Alert
from fsops.alerts.figures import figure
from fsops.alerts.wording import percent, quoted
from fsops.data.rules import Rule, Violation
from fsops.profiles.profile import Comparison
from fsops.text import counted, printable


def broken_rules(
    rules: Sequence[Rule], comparison: Comparison, count: Callable[[Sequence[Rule]], list[Violation]]
) -> tuple[Violation, ...]:
    """In the current window. Its counts hold the missing values, and `count` makes a pass for the other rules."""
    found = count([rule for rule in rules if rule.name != "max_missing"])
    for rule in (rule for rule in rules if rule.name == "max_missing"):
        missing = int(comparison.current.marginal[comparison.bins.places[rule.feature].start])
        found += [Violation(rule, missing)] if missing / comparison.current.total_rows > rule.limit else []
    return tuple(each for each in found if each.rows)


def rule_alert(violation: Violation, rows: int) -> Alert:
    """`rows` are all the window's. The severity is the percentage of them that break the rule."""
    rule, share = violation.rule, violation.rows / rows
    some = f"{counted(violation.rows, 'row')} ({percent(share)})"
    example = quoted(violation.example or "") if rule.kind == "category" else violation.example
    match rule.name:
        case "min":
            words = f"is below its min of {rule.limit:.12g} in {some}, down to {example}"
        case "max":
            words = f"is above its max of {rule.limit:.12g} in {some}, up to {example}"
        case "allowed":
            words = f"has values that are not allowed, such as {example}, in {some}"
        case "max_missing":
            words = f"is missing in {some}, over its max_missing of {percent(rule.limit)}"
    message = printable(f"{rule.feature} {words}")
    figures = [figure("rule_rows", None, violation.rows)]
    if rule.name == "max_missing":
        figures.insert(0, figure("missing", None, share, limit=rule.limit))
    elif rule.name != "allowed":
        extreme = float(violation.example or "nan")
        figures.append(figure("least" if rule.name == "min" else "greatest", None, extreme, limit=rule.limit))
    return Alert(rule.feature, "rule", "", message, rule.name, round(max(100 * share, 1.0), 2), figures=figures)
