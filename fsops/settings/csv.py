"""How a CSV file is written."""

from typing import Literal

from pydantic import Field, field_validator

from fsops.settings.base import Names, Settings


class CsvSettings(Settings):
    delimiter: str | None = None
    """The character between fields, or `tab`. By default, the one of comma, semicolon, tab and bar that fits."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default the values decide, and a file where 1.234 could be either is refused."""
    encoding: str = "utf-8"
    """Text encoding, such as cp1252 or utf-16. It is never guessed."""
    skip_rows: int | None = Field(None, ge=0)
    """Lines above the header. By default, titles and empty lines there are passed over."""
    header: bool = True
    """Whether a row of names comes first. Without one, the columns are column_1, column_2 and so on."""
    missing: Names | dict[str, Names] = ()
    """Further values that mean missing, such as -200: a list for all columns, or a list for each of some."""
    time_of_day: str | None = None
    """Column with the hour or clock time, where `source.time` holds only the date."""

    def missing_in(self, column: str) -> tuple[str, ...]:
        return self.missing.get(column, ()) if isinstance(self.missing, dict) else self.missing

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", "\\t"):
            return "\t"
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise ValueError("Write one ASCII character in quotes, such as ';', or the word tab.")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"Unknown encoding {encoding!r}. Write one such as utf-8, cp1252 or utf-16.") from None
        return encoding
