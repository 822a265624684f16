"""The checks that every comparison is put to. To add one, write its module and list it here."""

from fsops.alerts.checks import class_mix, label_coverage, missing, relationship, row_count, values

CHECKS = (
    row_count.CHECK,
    label_coverage.CHECK,
    class_mix.CHECK,
    relationship.CHECK,
    missing.CHECK,
    values.CHECK,
)
