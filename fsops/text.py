"""Small helpers for text."""

import hashlib
import json
from collections.abc import Sequence


def printable(text: str) -> str:
    """On one line, with control characters spelt out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    """'1 row', or '1,200 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    """'a, b, c and 4 more'."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def digest(data: object) -> str:
    """16 hex digits that stand for plain data, and are the same in every process."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:16]
