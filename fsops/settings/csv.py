"""How a CSV file is written."""

from fsops.settings.base import Settings


class CsvSettings(Settings):
    delimiter: str | None = None
    """The character between fields."""
