"""Posts a digest as JSON. The address is a secret, so no error quotes it."""

import json
from collections.abc import Mapping
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from fsops.alerts.digest import Digest
from fsops.errors import UnavailableError
from fsops.threads import call_within

TIMEOUT_SECONDS = 15


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the headers to another host, and turn the post into a GET that passes for a delivery."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post_digest(url: str, headers: Mapping[str, str], digest: Digest) -> None:
    """Slack and its like show `text`. The other keys are for programs."""
    body = json.dumps({"text": digest.slack, **digest.data}, allow_nan=False).encode()
    request = Request(url, body, {"Content-Type": "application/json", "User-Agent": "fsops", **headers})
    opener = build_opener(_NoRedirects)
    try:
        call_within(TIMEOUT_SECONDS, lambda: opener.open(request, timeout=TIMEOUT_SECONDS).close()).result(timeout=0)
    except HTTPError as error:
        error.close()
        redirect = ", a redirect, which is not followed" if error.code < 400 else ""
        raise UnavailableError(f"it answered HTTP {error.code}{redirect}. Check alerts.webhook") from None
    except (OSError, HTTPException) as error:
        cause = error.reason if isinstance(error, URLError) else error
        said = getattr(cause, "strerror", None) or type(cause).__name__
        raise UnavailableError(f"there was no answer ({said}). Check alerts.webhook") from None
