"""What differs between the supported versions of Airflow."""

from airflow import __version__

try:
    from airflow.sdk import CronTriggerTimetable, conf
    from airflow.sdk.exceptions import (
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSensorTimeout,
        AirflowSkipException,
    )
except ImportError:  # Airflow 3.1
    from airflow.configuration import conf  # type: ignore[assignment]
    from airflow.exceptions import (  # type: ignore[no-redef]
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSensorTimeout,
        AirflowSkipException,
    )
    from airflow.timetables.trigger import CronTriggerTimetable  # type: ignore[assignment]

# These versions crash on a list in an event that is sent through an alias.
EVENTS_TAKE_LISTS = __version__ not in ("3.1.0", "3.1.1", "3.1.2")

__all__ = [
    "EVENTS_TAKE_LISTS",
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowSensorTimeout",
    "AirflowSkipException",
    "CronTriggerTimetable",
    "conf",
]
