"""Requests to the one address that the user named. The `openai` client retries; what is left becomes one message."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from calibrant.errors import LocatedError, extra

KEY = "OPENAI_API_KEY"
RETRIES = 6
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|maximum.*length|exceeds.*context", re.IGNORECASE)


class Refused(LocatedError):
    """The server understood the request, and does not serve it."""


class TooLong(Refused):
    pass


def setting(name: str, default: int) -> float:
    value = os.environ.get(name, str(default))
    if not re.fullmatch(r"\d+(\.\d+)?", value) or not float(value):
        raise LocatedError(f"{name} is {value!r}. Set it to a positive number, such as {default}.")
    return float(value)


class Connection:
    def __init__(self, base_url: str) -> None:
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", base_url):
            raise LocatedError(  # the address is not repeated, since it may hold a secret
                "--base-url must look like http://localhost:8080/v1, with no user name, password or query. "
                f"A key belongs in the environment variable {KEY}."
            )
        self.api = base_url.rstrip("/") + ("" if urlsplit(base_url).path.strip("/") else "/v1")
        self.root = self.api.removesuffix("/v1")  # where a server has the routes that are its own
        self._key = os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise LocatedError(f"{KEY} holds characters that no key has. Copy the key again.")
        self._openai = extra("openai", "A served model")
        self._client = self._openai.OpenAI(
            api_key=self._key or "none",
            base_url=self.api,
            timeout=setting("CALIBRANT_TIMEOUT", 120),
            max_retries=RETRIES,
            http_client=self._openai.DefaultHttpxClient(follow_redirects=False),  # they would take the text elsewhere
        )

    def ask(self, url: str, **body: Any) -> Any:
        """The JSON reply to a POST, or without a body to a GET."""
        try:
            return self._client.post(url, cast_to=object, body=body) if body else self._client.get(url, cast_to=object)
        except self._openai.APIStatusError as error:
            said = self._quoted(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
            problem = f"The server {self.api} answered {error.status_code} ({said})."
            if error.status_code in (401, 403):
                raise LocatedError(f"{problem} Put a key that it accepts in the environment variable {KEY}.") from None
            if error.status_code in (400, 413, 500) and _TOO_LONG.search(said):
                raise TooLong(f"{problem} Lower --max-length.") from None
            if error.status_code in (400, 404, 405, 422, 501):
                raise Refused(f"{problem} Check --base-url and --model.") from None
            raise LocatedError(f"{problem} Run the command again: finished rows are in the cache.") from None
        except (self._openai.APIError, ValueError) as error:
            raise LocatedError(
                f"The server {self.api} gave no usable reply ({self._quoted(error)}). Check that it runs there, or "
                "raise CALIBRANT_TIMEOUT, and run the command again: finished rows are in the cache."
            ) from None

    def _quoted(self, words: object) -> str:
        """A server's words without the key, which some repeat, and without control characters."""
        text = str(words).replace(self._key, "[key]") if self._key else str(words)
        return repr(text)[1:-1][:300]
