"""One comparison, put to every check."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsops.alerts.checks.distribution import SYMPTOMS, distribution_evidence
from fsops.alerts.checks.evidence import Evidence
from fsops.alerts.checks.relationship import class_tables, name_changes, relation_symptoms, relationship_evidence
from fsops.alerts.checks.volume import class_mix_evidence, coverage_evidence, row_count_evidence
from fsops.profiles.profile import Comparison
from fsops.scoring.relevance import signed_auc

# Allowing for the class mix can only remove alerts, so a hint of a change is reason enough to.
_HINT = 0.01


@dataclass(frozen=True, eq=False)
class Change:
    comparison: Comparison
    expected_rows: int | None = None  # None where the number of rows is not to be judged

    @cached_property
    def evidence(self) -> dict[str, Evidence]:
        """By check. Those that cannot be made are absent."""
        comparison, found = self.comparison, {}
        reference, current = comparison.reference, comparison.current
        if self.expected_rows is not None:
            found["row_count"] = row_count_evidence(self.expected_rows, current.total_rows)
        if not (reference.total_rows and current.total_rows and comparison.bins.features):
            return found
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if reference.labelled_rows:
                found["label_coverage"] = coverage_evidence(comparison)
            if reference.labelled_rows and current.labelled_rows:
                found["class_mix"] = class_mix_evidence(comparison)
            if len(comparison.shared_classes) > 1:
                found["relationship"] = relationship_evidence(comparison)
            mix_changed = "class_mix" in found and found["class_mix"].p[0] < _HINT
            return found | distribution_evidence(comparison, mix_changed=mix_changed)

    def symptoms(self, check: str) -> dict[str, np.ndarray]:
        """Further views of a move, which tell a fault from a feature's usual moves. They matter from 1 up."""
        if check == "relationship":
            return relation_symptoms(self.evidence[check], self.relation_words)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return SYMPTOMS[check](self.comparison) if check in SYMPTOMS else {}

    @cached_property
    def relation_words(self) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return name_changes(self.comparison)

    @cached_property
    def signed_aucs(self) -> np.ndarray:
        """(2, features), NaN for a category and for other than two classes."""
        return np.array([signed_auc(table, self.comparison.bins) for table in class_tables(self.comparison)])

    def effects(self, check: str, names: Sequence[str | None]) -> np.ndarray:
        """NaN where the check was not made."""
        evidence = self.evidence.get(check)
        return evidence.align(evidence.effect, names) if evidence else np.full(len(names), np.nan)
