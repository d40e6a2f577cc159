"""HTTP for the connectors: waits out throttling, and keeps credentials on the configured server."""

import logging
import re
from collections.abc import Callable, Mapping
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from istok.config import Settings
from istok.config.errors import SourceError
from istok.rag.providers.network import http_client, proxy_for
from istok.rag.providers.retry_after import asked_pause
from istok.rag.sources.listing import CredentialsRefused, ServerUnusable, check_size

logger = logging.getLogger(__name__)

T = TypeVar("T")

FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 300
_ATTEMPTS = 4
_THROTTLED_ATTEMPTS = 9
_MAX_REDIRECTS = 5


class Temporary(SourceError):
    """The same request may work after a pause."""

    def __init__(self, message: str, *, throttled: bool = False, pause: float | None = None) -> None:
        super().__init__(message)
        self.throttled = throttled
        self.pause = pause


class _Unreachable(Temporary, ServerUnusable):
    pass


def patiently(action: Callable[[], T]) -> T:
    """Run `action`, and again after a pause while it raises Temporary."""

    def failure(state: RetryCallState) -> Temporary:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, Temporary)
        return error

    def pause(state: RetryCallState) -> float:
        asked = failure(state).pause
        return FIRST_PAUSE_SECONDS * 2.0 ** (state.attempt_number - 1) if asked is None else asked

    def give_up(state: RetryCallState) -> bool:
        attempts = _THROTTLED_ATTEMPTS if failure(state).throttled else _ATTEMPTS
        return state.attempt_number >= attempts or pause(state) > _LONGEST_PAUSE_SECONDS

    def announce(state: RetryCallState) -> None:
        level = logging.WARNING if failure(state).throttled else logging.INFO
        logger.log(level, "%s; trying again in %.0f s", failure(state), pause(state))

    retry = retry_if_exception_type(Temporary)
    return Retrying(retry=retry, wait=pause, stop=give_up, before_sleep=announce, reraise=True)(action)


def plain_address(address: str) -> str:
    """A configured address without the user name and password that it may hold."""
    return str(httpx.URL(address).copy_with(userinfo=b"")).rstrip("/")


def same_server(first: str, second: str) -> bool:
    try:
        one, other = httpx.URL(first), httpx.URL(second)
    except httpx.InvalidURL:
        return False
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


class Server:
    """One configured server. `advice` says which settings to check when it refuses the credentials.

    A redirect that ends in `own_paths` is to a part of this server, whatever host it names.
    """

    def __init__(
        self,
        name: str,
        address: str,
        headers: Mapping[str, str],
        advice: str,
        own_paths: re.Pattern[str] | None = None,
    ) -> None:
        self._own_paths = own_paths
        self.name = name
        self.address = plain_address(address)
        self._advice = advice
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise CredentialsRefused(f"the credentials hold a character that none can have: {advice}")
        # With a session cookie, a server may take the next request for a browser's and ask for a CSRF token.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        self._client = http_client(cookies=no_cookies)
        self._credentials = headers

    def ask(
        self, method: str, url: str, headers: Mapping[str, str] | None = None, body: str = ""
    ) -> httpx.Response:
        """The reply, unless it is a 401, 429 or 5xx."""
        return patiently(lambda: self._exchange(method, url, headers, body, _whole))

    def download(self, url: str, settings: Settings, *, may_leave: bool = False) -> bytes:
        """A file's content. The transfer stops at the size limit, whatever size the listing gave.

        With `may_leave`, a redirect to another host, such as a file store, is followed with no credentials.
        """
        take = partial(self._bounded, settings)
        return patiently(lambda: self._exchange("GET", url, None, "", take, may_leave))

    def unexpected(self, response: httpx.Response) -> SourceError:
        return SourceError(self._status(response))

    def close(self) -> None:
        self._client.close()

    def _exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        body: str,
        take: Callable[[httpx.Response], T],
        may_leave: bool = False,
    ) -> T:
        try:
            for _ in range(_MAX_REDIRECTS):
                is_away = may_leave and not same_server(url, self.address)
                sent = {**({} if is_away else self._credentials), **(headers or {})}
                with self._client.stream(method, url, headers=sent, content=body or None) as response:
                    if not response.has_redirect_location:
                        self._check(response, is_away)
                        return take(response)
                    target = str(response.url.join(response.headers["Location"]))
                    url = target if may_leave else self._redirect_target(response)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ServerUnusable(
                    f"the certificate of {self.address} is not trusted ({error}): if your company's own "
                    "authority signed it, set SSL_CERT_FILE to that authority's PEM file"
                ) from None
            route = " through the proxy" if proxy_for(url) else ""
            raise _Unreachable(f"{self.name} at {self.address} cannot be reached{route}: {error}") from None
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise Temporary(f"the connection to {self.name} failed: {cause}") from None
        raise SourceError(f"{self.name} redirects in a loop")

    def _redirect_target(self, response: httpx.Response) -> str:
        target = response.url.join(response.headers["Location"])
        own = self._own_paths and self._own_paths.search(target.path)
        if own and not response.url.path.endswith(own[0]):
            return self.address + own[0]
        if not same_server(str(target), self.address):
            raise SourceError(
                f"{self.name} redirects to {target.scheme}://{target.netloc.decode()}, and credentials go to "
                f"no other server: if it has moved there, change {self.name.upper()}_URL"
            )
        return str(target)

    def _check(self, response: httpx.Response, is_away: bool) -> None:
        if response.status_code == 401 and not is_away:
            # Never tried again: Nextcloud throttles, and GitLab bans, an address that keeps failing.
            raise CredentialsRefused(f"{self.name} refused the credentials (401): {self._advice}")
        if response.status_code == 429 or response.is_server_error:
            throttled = response.status_code == 429
            pause = asked_pause(response.headers.get("Retry-After", ""))
            raise Temporary(self._status(response), throttled=throttled, pause=pause)

    def _bounded(self, settings: Settings, response: httpx.Response) -> bytes:
        if response.status_code != 200:
            raise self.unexpected(response)
        data = bytearray()
        for piece in response.iter_bytes():
            data += piece
            check_size(len(data), settings)
        return bytes(data)

    def _status(self, response: httpx.Response) -> str:
        code = response.status_code
        return f"{self.name} answered {code} {httpx.codes.get_reason_phrase(code)}"


def _whole(response: httpx.Response) -> httpx.Response:
    response.read()
    return response
