"""Keeps secrets out of text. Drivers quote addresses in their errors, so whatever opens one registers it here."""

import re
from urllib.parse import quote, quote_plus

MASK = "***"
SECRET_NAME = re.compile(r"pass|pwd|secret|token|credential|(api|access|private)_?key", re.IGNORECASE)

_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S*(@)")
# Masking a shorter secret would garble ordinary words, and so give it away.
_SHORTEST_SECRET = 5
_secrets: set[str] = set()


def keep_secret(secret: str | None) -> None:
    """Have `redact` mask this text from now on, also in its URL-encoded forms."""
    if secret and len(secret) >= _SHORTEST_SECRET:
        _secrets.update({secret, quote(secret, safe=""), quote(secret, safe=" +"), quote_plus(secret)})


def redact(text: str) -> str:
    """The text without registered secrets, and without the password of any URL."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\g<1>{MASK}\g<2>", text)
