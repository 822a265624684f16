"""Operators, a sensor and a task group that run a monitor under Airflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fsops.errors import require_extra

if TYPE_CHECKING:
    from fsops.airflow.alert import DriftAlertOperator
    from fsops.airflow.factory import monitor_dags
    from fsops.airflow.group import FeatureMonitorTaskGroup
    from fsops.airflow.publish import LogToMLflowOperator
    from fsops.airflow.score import ScoreFeaturesOperator, retrain_asset
    from fsops.airflow.select import SelectFeaturesOperator, selection_asset
    from fsops.airflow.sensor import WindowReadySensor
    from fsops.airflow.training import training_rows

__all__ = [
    "DriftAlertOperator",
    "FeatureMonitorTaskGroup",
    "LogToMLflowOperator",
    "ScoreFeaturesOperator",
    "SelectFeaturesOperator",
    "WindowReadySensor",
    "monitor_dags",
    "retrain_asset",
    "selection_asset",
    "training_rows",
]

# Every Airflow process imports this package for its provider info, so nothing loads before it is used.
_HOMES = {
    "DriftAlertOperator": "alert",
    "FeatureMonitorTaskGroup": "group",
    "LogToMLflowOperator": "publish",
    "ScoreFeaturesOperator": "score",
    "SelectFeaturesOperator": "select",
    "WindowReadySensor": "sensor",
    "monitor_dags": "factory",
    "retrain_asset": "score",
    "selection_asset": "select",
    "training_rows": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fsops.airflow' has no attribute {name!r}")
    require_extra("airflow.sdk", "airflow")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
