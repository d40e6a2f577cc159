"""The one HTTP client: which proxy a request takes, whom it trusts, and how long it may stall.

Programs and libraries that bring their own client get the same rules through their environment.
"""

import os
import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.request import getproxies, getproxies_environment

import httpx

from istok.config.errors import SettingsError

STALL_SECONDS = 120
_CONNECT_SECONDS = 10
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_IPV6_NETWORK = re.compile(r"^([^/]*:[^/]*:[^/]*)/(\d+)$")
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


def http_client(seconds: float = STALL_SECONDS, **options: Any) -> httpx.Client:
    """A client that gives up after `seconds` of silence. `options` are httpx's."""
    routes = _Routes(httpx.HTTPTransport, seconds)
    return httpx.Client(transport=routes, timeout=routes.timeout, **options)


def async_http_client(seconds: float = STALL_SECONDS, **options: Any) -> httpx.AsyncClient:
    routes = _Routes(httpx.AsyncHTTPTransport, seconds)
    return httpx.AsyncClient(transport=routes, timeout=routes.timeout, **options)


def certificates() -> ssl.SSLContext:
    return _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


def proxy_for(address: httpx.URL | str) -> str | None:
    url, proxies = httpx.URL(address), getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_exempt(url):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def git_environment(address: str) -> dict[str, str]:
    """The variables under which git reaches `address` as the client does."""
    variables = {spelling: "" for name in _PROXY_VARIABLES for spelling in (name, name.upper())}
    if proxy := proxy_for(address):
        variables |= dict.fromkeys(("http_proxy", "https_proxy", "HTTPS_PROXY"), proxy)
    elif _is_exempt(httpx.URL(address)):
        # This also overrides a proxy in git's own configuration.
        variables |= dict.fromkeys(("no_proxy", "NO_PROXY"), "*")
    else:
        variables = {}
    if file := os.environ.get("SSL_CERT_FILE"):
        variables |= {"GIT_SSL_CAINFO": file, "GIT_PROXY_SSL_CAINFO": file}
    if folder := os.environ.get("SSL_CERT_DIR"):
        variables["GIT_SSL_CAPATH"] = folder
    return variables


def align_environment(*addresses: str | None) -> None:
    """Respell NO_PROXY for a library that makes its own client, and is about to call `addresses`.

    Such a client knows no networks, raises on an IPv6 one, and sends loopback to the proxy.
    """
    # On macOS and Windows, setting any of the variables would switch the system-wide proxy off.
    if not getproxies_environment() or "*" in _exemptions():
        return
    # The client takes this form of an IPv6 network for its first address, and `_covers` for the whole.
    entries = [_IPV6_NETWORK.sub(r"all://[\1]/\2", entry) for entry in _exemptions()]
    urls = [httpx.URL(address) for address in addresses if address]
    entries += ["localhost", "127.0.0.1", "::1", *(url.host for url in urls if _is_exempt(url))]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(dict.fromkeys(entries))


@lru_cache(maxsize=1)
def _certificates(file: str | None, _folder: str | None) -> ssl.SSLContext:
    try:
        context = httpx.create_ssl_context()
    except OSError as error:
        raise SettingsError(
            f"Bad setting SSL_CERT_FILE: {file} cannot be read as PEM certificates ({error.strerror})."
        ) from None
    # httpx brings its own list of authorities. A company's own is often in the system's store.
    context.load_default_certs()
    return context


def _exemptions() -> list[str]:
    return getproxies().get("no", "").lower().replace(",", " ").split()


def _is_exempt(url: httpx.URL) -> bool:
    return any(_covers(entry, url) for entry in (*_LOOPBACK, *_exemptions()))


def _covers(entry: str, url: httpx.URL) -> bool:
    """An entry of NO_PROXY is `*`, an address, a network, or a domain with its subdomains."""
    scheme, _, entry = entry.replace("[", "").replace("]", "").rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    with suppress(ValueError):
        if ip_address(url.host) in ip_network(entry, strict=False):
            return True
    name, port = entry.lstrip("*."), url.port or (443 if url.scheme == "https" else 80)
    return entry == "*" or any(f".{own}".endswith(f".{name}") for own in (url.host, f"{url.host}:{port}"))


class _Routes(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """A pool of connections for each proxy. It is chosen anew for each request and redirect."""

    def __init__(self, make: Callable[..., Any], seconds: float) -> None:
        self._make, self._trusted = make, certificates()
        self._pools: dict[str | None, Any] = {}
        self.timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))

    def handle_request(self, request: httpx.Request) -> Any:
        # The Hugging Face client asks for no time-out at all in some requests.
        asked = {name: seconds for name, seconds in request.extensions.get("timeout", {}).items() if seconds}
        request.extensions["timeout"] = self.timeout.as_dict() | asked
        return self._pool(request.url).handle_request(request)

    async def handle_async_request(self, request: httpx.Request) -> Any:
        return await self._pool(request.url).handle_async_request(request)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()

    def _pool(self, url: httpx.URL) -> Any:
        proxy = proxy_for(url)
        if proxy not in self._pools:
            try:
                # A proxy that speaks TLS itself is trusted by the same authorities.
                trusted = self._trusted if proxy and proxy.startswith("https:") else None
                through = proxy and httpx.Proxy(proxy, ssl_context=trusted)
            except (ValueError, httpx.InvalidURL):
                # The address is not repeated, as it may hold a password.
                raise SettingsError(
                    f"Bad setting {url.scheme.upper()}_PROXY or ALL_PROXY: it must look like "
                    "http://host:port or socks5://host:port."
                ) from None
            self._pools.setdefault(proxy, self._make(verify=self._trusted, proxy=through))
        return self._pools[proxy]
