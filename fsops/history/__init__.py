"""The record of scores, alerts and selections, in SQL."""

from fsops.history.frames import History

__all__ = ["History"]
