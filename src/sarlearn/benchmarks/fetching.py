"""Asking a host for files within its limits, and naming the true cause of a failure."""

import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import requests

from sarlearn._runtime.progress import Reporter
from sarlearn.errors import SarlearnError

SECONDS_BEFORE_RETRIES = (1.0, 3.0, 10.0, 30.0)

_TIMEOUT = 30
_USUAL_PAUSE = 60.0
"""What GitHub asks for when it gives no time."""
_LONGEST_PAUSE = 15 * 60
_MOST_PAUSES = 5
_AGAIN = "Run the same command again: it keeps the files that it has."


class Fetcher(requests.Session):
    """One request at a time, over one connection."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self.reporter = reporter

    def fetch[Parsed](self, url: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        """Try until `parse` accepts what came. It refuses with a ValueError."""
        waits = iter(SECONDS_BEFORE_RETRIES)
        while True:
            try:
                response = self.ask(url)
                answer = f"the host answered {response.status_code} {response.reason}"
                if response.ok:
                    return parse(response.content)
            except requests.RequestException as error:
                cause = f"the connection failed ({error}). Check the network and any proxy"
            except SarlearnError:
                raise
            except ValueError as error:
                cause = str(error)
            else:
                if response.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise SarlearnError(f"Cannot get {url}: {answer}. Check the address, and any proxy's rules.")
                cause = answer
            if (wait := next(waits, None)) is None:
                raise SarlearnError(f"Cannot get {url}: {cause}. {_AGAIN}")
            self.reporter.note(f"{url} failed; trying again in {wait:g} s.")
            time.sleep(wait)

    def ask(self, url: str) -> requests.Response:
        """The host's answer, after any pauses that it asks for."""
        pauses = 0
        while (pause := _pause_asked(response := self.get(url, timeout=_TIMEOUT))) is not None:
            limit = f"The host of {url} limits requests ({response.status_code} {response.reason})"
            if pause > _LONGEST_PAUSE or pauses == _MOST_PAUSES:
                raise SarlearnError(f"{limit}. Wait {pause / 60:.0f} minutes or more. {_AGAIN}")
            self.reporter.note(f"{limit}; waiting {pause:.0f} s.")
            time.sleep(pause)
            pauses += 1
        return response


def _pause_asked(response: requests.Response) -> float | None:
    """In seconds, if the answer is a rate limit."""
    if response.ok:
        return None
    retry_after = response.headers.get("Retry-After", "")
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    reset = response.headers.get("X-RateLimit-Reset", "")
    if response.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(1, int(reset) - time.time())
    is_limit = response.status_code == HTTPStatus.TOO_MANY_REQUESTS or b"rate limit" in response.content
    return _USUAL_PAUSE if is_limit else None
