"""Small helpers for text that people read."""


def printable(text: str) -> str:
    """On one line, with control characters spelt out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
