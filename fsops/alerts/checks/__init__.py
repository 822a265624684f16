"""The checks that every comparison is put to. To add one, write a module that defines `CHECK` and name it here."""

from importlib import import_module

from fsops.alerts.checks.base import Check

_MODULES = ["row_count", "label_coverage", "class_mix", "relationship", "missing", "values"]
CHECKS: list[Check] = [import_module(f"{__name__}.{name}").CHECK for name in _MODULES]
