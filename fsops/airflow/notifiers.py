"""Hands a digest to any Airflow notifier."""

import copy
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseNotifier, Context

if TYPE_CHECKING:
    from fsops.alerts.digest import Digest

# By the names that notifiers give their fields: SMTP has the first two, and Slack `text`.
_DEFAULT_TEMPLATES = {
    "subject": "{{ digest.subject }}",
    "html_content": "{{ digest.html }}",
    "text": "{{ digest.slack }}",
    "title": "{{ digest.subject }}",
    "body": "{{ digest.text }}",
    "message": "{{ digest.text }}",
}
# The last is what SlackNotifier puts in place of a text.
_UNSET = (None, "", "This is a default message")


def notify(notifier: BaseNotifier, context: Context, digest: "Digest") -> None:
    """The digest goes in as a value. As template text, braces in a feature's name would be evaluated."""
    notifier = copy.copy(notifier)  # rendering overwrites its fields, and adds them to the context
    for field in getattr(notifier, "template_fields", ()):
        if field in _DEFAULT_TEMPLATES and getattr(notifier, field) in _UNSET:
            setattr(notifier, field, _DEFAULT_TEMPLATES[field])
    values: Any = {**context, "digest": digest}
    notifier(values)
