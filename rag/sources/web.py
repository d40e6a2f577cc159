"""HTTP for the connectors: waits out throttling, and keeps credentials on the configured server."""

import logging
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.cookiejar import DefaultCookiePolicy
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError
from tenacity import retry, retry_if_exception_type

from istok.config import Settings
from istok.config.errors import SettingsError, SourceError
from istok.rag.providers.network import proxy_for
from istok.rag.providers.retrying import asked_pause
from istok.rag.sources.listing import CredentialsRefused, ServerUnusable, check_size

logger = logging.getLogger(__name__)

T = TypeVar("T")

FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE = 300
_ATTEMPTS = 4
_THROTTLED_ATTEMPTS = 9
_MAX_REDIRECTS = 5


@dataclass(eq=False)
class Temporary(SourceError):
    """The same request may work after a pause, which the server may have named."""

    message: str
    throttled: bool = False
    pause: float | None = None


class _Unreachable(Temporary, ServerUnusable):
    pass


def _pause(state: Any) -> float:
    """Raises the failure once it is time to give up."""
    error, attempt = state.outcome.exception(), state.attempt_number
    pause = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) if error.pause is None else error.pause
    if attempt >= (_THROTTLED_ATTEMPTS if error.throttled else _ATTEMPTS) or pause > _LONGEST_PAUSE:
        raise error
    (logger.warning if error.throttled else logger.info)("%s; trying again in %.0f s", error, pause)
    return float(pause)


patiently = retry(retry=retry_if_exception_type(Temporary), wait=_pause)


def require(uri: str, **settings: str | None) -> None:
    if missing := [name for name, value in settings.items() if not value]:
        raise SettingsError(f"To read {uri}, set {', '.join(missing)} in the environment or .env.")


def basic(user: str | None, password: str | None) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def plain_address(address: str) -> str:
    """A configured address without the user name and password that it may hold."""
    return str(httpx.URL(address).copy_with(userinfo=b"")).rstrip("/")


def same_server(first: str, second: str) -> bool:
    try:
        one, other = httpx.URL(first), httpx.URL(second)
    except httpx.InvalidURL:
        return False
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


@dataclass
class Server:
    """One configured server."""

    client: httpx.Client
    name: str
    address: str
    credentials: Mapping[str, str] = field(repr=False)
    # Which settings to check when it refuses the credentials.
    advice: str
    # A redirect that ends in this is to a part of this server, whatever host it names.
    own_paths: re.Pattern[str] | None = None

    def __post_init__(self) -> None:
        self.address, self._setting = plain_address(self.address), f"{self.name.upper()}_URL"
        if not all(value.isascii() and value.isprintable() for value in self.credentials.values()):
            raise CredentialsRefused(f"the credentials hold a character that none can have: {self.advice}")
        # With a session cookie, a server may take the next request for a browser's and ask for a CSRF token.
        self.client.cookies.jar.set_policy(DefaultCookiePolicy(allowed_domains=[]))

    @patiently
    def ask(self, method: str, path: str, headers: Mapping[str, str], body: str = "") -> httpx.Response:
        """The reply, unless it is a 401, 429 or 5xx. `path` follows the server's address."""
        with self._reply(method, path, headers, body) as response:
            response.read()
            return response

    @patiently
    def download(self, path: str, settings: Settings, *, may_leave: bool = False) -> bytes:
        """A file's content. The transfer stops at the size limit, whatever size the listing gave.

        With `may_leave`, a redirect to another host, such as a file store, is followed with no credentials.
        """
        with self._reply("GET", path, {}, "", may_leave) as response:
            self.expect(response, 200)
            data = bytearray()
            for piece in response.iter_bytes():
                data += piece
                check_size(len(data), settings)
            return bytes(data)

    def expect(self, response: httpx.Response, *statuses: int) -> None:
        if response.status_code not in statuses:
            raise SourceError(self._status(response))

    def parsed(self, response: httpx.Response, shape: type[T]) -> T:
        if response.status_code != 404:
            self.expect(response, 200)
            with suppress(ValidationError):
                return TypeAdapter(shape).validate_json(response.content)
        raise SourceError(f"{self.address} does not answer as {self.name} does: check {self._setting}")

    @contextmanager
    def _reply(
        self, method: str, path: str, headers: Mapping[str, str], body: str, may_leave: bool = False
    ) -> Iterator[httpx.Response]:
        url = self.address + path
        try:
            for _ in range(_MAX_REDIRECTS):
                is_away = may_leave and not same_server(url, self.address)
                sent = {**({} if is_away else self.credentials), **headers}
                with self.client.stream(method, url, headers=sent, content=body) as response:
                    if not response.has_redirect_location:
                        self._check(response, is_away)
                        yield response
                        return
                    target = response.url.join(response.headers["Location"])
                    url = str(target) if may_leave else self._on_this_server(target, response.url)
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

    def _on_this_server(self, target: httpx.URL, source: httpx.URL) -> str:
        own = self.own_paths and self.own_paths.search(target.path)
        if own and not source.path.endswith(own[0]):
            return self.address + own[0]
        if not same_server(str(target), self.address):
            raise SourceError(
                f"{self.name} redirects to {target.scheme}://{target.netloc.decode()}, and credentials go to "
                f"no other server: if it has moved there, change {self._setting}"
            )
        return str(target)

    def _check(self, response: httpx.Response, is_away: bool) -> None:
        if response.status_code == 401 and not is_away:
            # Never tried again: Nextcloud throttles, and GitLab bans, an address that keeps failing.
            raise CredentialsRefused(f"{self.name} refused the credentials (401): {self.advice}")
        if response.status_code == 429 or response.is_server_error:
            throttled = response.status_code == 429
            pause = asked_pause(response.headers.get("Retry-After", ""))
            raise Temporary(self._status(response), throttled=throttled, pause=pause)

    def _status(self, response: httpx.Response) -> str:
        code = response.status_code
        return f"{self.name} answered {code} {httpx.codes.get_reason_phrase(code)}"
