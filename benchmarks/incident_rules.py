"""Switches each rule off in turn, on the real tables, without a model or a history, and rewrites the page's tables."""

from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import pandas as pd
import pyarrow as pa
from alerts_data import LABEL, Scenario
from incidents_cases import FIRST, cases
from pages import write_table
from real_tables import TABLES, load, window_end

from fsops.alerts import detection
from fsops.alerts.checks import relationship, values
from fsops.alerts.checks.base import Change
from fsops.breaks.detection import RULES, find_breaks
from fsops.breaks.policy import POLICY
from fsops.breaks.summary import summarise
from fsops.data.columns import plan_columns
from fsops.data.frames import to_table
from fsops.profiles.counting import profile_pair
from fsops.settings.alerts import AlertSettings
from fsops.settings.scoring import ScoringSettings
from fsops.settings.source import FeatureSettings

PAGE = "docs/benchmarks-alerts.md"
SETTINGS = AlertSettings()
MONITOR_POLICY = replace(POLICY, agreement_windows=POLICY.steady_windows)
# These act on breaks of any sign.
WIDER_RULES = ("ending", "late start", "population")
# `stale` needs exact counts, and a fault that spans two windows.
BREAK_RULES = [*(rule for rule in RULES if rule != "stale"), *WIDER_RULES, "swapped", "exchanged", "agreement"]
SIGNS = {
    "rescaled": "level",
    "sentinel": "fill",
    "row_count": "rows",
    "gap": "rows",
    "run": "fill",
    "smoothed": "agreement",
    "exchanged": "agreement",
}
FINDING_RULES = {
    "none": nullcontext,
    "usual moves": lambda: patch.object(detection, "unusual", lambda findings, _: findings),
    "a move back": lambda: patch.object(detection, "after_last_move", lambda findings, *_: findings),
    "creep": lambda: patch.object(detection, "creep", lambda *_: []),
    **{
        f"symptoms of {check.name}": lambda check=check: patch.dict(vars(check), symptoms=lambda _: {})
        for check in (values.CHECK, relationship.CHECK)
    },
}


def measure(name: str, of_breaks: dict[str, Counter], of_findings: dict[str, Counter]) -> None:
    windows = load(name)
    frames, starts = list(windows.values()), [*windows, window_end(name, max(windows))]
    tables = list(map(to_table, frames))
    columns = plan_columns(
        to_table(pd.concat(frames).convert_dtypes()).schema, FeatureSettings(), label="label", time="ts"
    )
    summaries, changes, excluded = [], [], []

    def judge(at: int, table: pa.Table, planted: list[str] | None) -> tuple:
        """Counts an untouched window that has any break or finding, or a fault whose feature is named."""
        group = "untouched" if planted is None else "faults"

        def counts(found: list) -> bool:
            return any(planted is None or each.feature in (planted or [None]) for each in found)

        def breaks(*off: str) -> list:
            found = find_breaks(summary, summaries, replace(MONITOR_POLICY, off=frozenset(off)), excluded)
            return [each for each in found if each.certain]

        summary = summarise(table, columns.features, time="ts").within(starts[at], starts[at + 1], table["ts"])
        found = breaks()
        reference = tables[at - 1 : at] if at else []
        change = Change(profile_pair(reference, [table], columns, ScoringSettings()), sum(map(len, reference)) or None)
        if at >= FIRST:
            for rule in ["none", *BREAK_RULES]:
                is_used = rule in WIDER_RULES or any(each.sign == SIGNS.get(rule, rule) for each in found)
                of_breaks[rule].update({group: counts(breaks(rule) if is_used else found), f"all {group}": 1})
        # The findings' rules earn their place on the faults that no break names.
        if at >= FIRST and (planted is None or not counts(found)):
            past = changes[1:][-SETTINGS.memory :]
            for rule, switch_off in FINDING_RULES.items():
                with switch_off():
                    alerts = detection.detect(change, SETTINGS, SETTINGS.false_alarm_rate, past, past[::-1])
                of_findings[rule].update({group: counts(alerts), f"all {group}": 1})
        return summary, change, {each.feature for each in found}

    planted = list(cases(frames))
    for at, table in enumerate(tables):
        for case in (case for case in planted if case.window == at):
            judge(at, to_table(case.rows), case.features)
        for kept, item in zip((summaries, changes, excluded), judge(at, table, None), strict=True):
            kept.append(item)


def false_breaks(scenario: Scenario, windows: int) -> int:
    tables = [table for seed in range(windows // 2) for table in scenario.windows(7 * 12 * seed)]
    kinds = plan_columns(tables[0].schema, FeatureSettings(), label=LABEL).features
    summaries = [summarise(table, kinds) for table in tables]
    found = (find_breaks(summaries[at], summaries[:at][-POLICY.memory :], MONITOR_POLICY) for at in range(1, windows))
    return sum(any(each.certain for each in breaks) for breaks in found)


def main() -> None:
    of_breaks, of_findings = defaultdict(Counter), defaultdict(Counter)
    for name in TABLES:
        measure(name, of_breaks, of_findings)
    for title, totals in (("break", of_breaks), ("finding", of_findings)):
        sizes = totals["none"]
        header = [
            "Rule switched off",
            f"Untouched windows with a {title}, of {sizes['all untouched']}",
            f"Faults with a {title}, of {sizes['all faults']}",
        ]
        write_table(
            PAGE, f"{title} rules", [header, *([rule, n["untouched"], n["faults"]] for rule, n in totals.items())]
        )
    shapes = ((200, 100, 100), (2000, 100, 100), (1000, 500, 30))
    rows = (
        [f"{rows:,} rows x {features}", f"{false_breaks(Scenario(rows, features), count)} of {count - 1}"]
        for rows, features, count in shapes
    )
    write_table(PAGE, "false breaks", [["Unchanged", "Windows with a break"], *rows])


if __name__ == "__main__":
    main()
