"""The OpenID Connect provider, through Authlib, and the encryption of what it hands over."""

import hmac
import json
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from joserfc import jwe
from joserfc.errors import JoseError
from joserfc.jwk import OctKey
from pydantic import BaseModel, Field

from istok.config.environment import Settings
from istok.config.errors import IstokError, SettingsError
from istok.rag.providers.network import certificates, proxy_for
from istok.rag.sources.gitlab_api import gitlab_address

logger = logging.getLogger(__name__)

PROVIDER_SECONDS = 20
# An access token is renewed when it has less than this left, so that it outlasts a check.
_SPARE_SECONDS = 120
# Google has no scope for a refresh token. It gives one for these, and only along with a user's consent.
_OFFLINE_ACCESS = {"access_type": "offline", "prompt": "consent"}
_ENCRYPTION = {"alg": "dir", "enc": "A256GCM"}


class ProviderError(IstokError):
    """The provider or GitLab gave no usable reply."""


class RefusedError(ProviderError):
    """The provider no longer takes a user's credentials: they are blocked, or have revoked Istok's access."""


class Credentials(BaseModel):
    access_token: str = Field(repr=False)
    refresh_token: str | None = Field(None, repr=False)
    expires_at: float | None = None
    scope: str | None = None
    # Those that the latest ID token named.
    groups: list[str] = []

    @property
    def are_stale(self) -> bool:
        return self.expires_at is not None and self.expires_at < time.time() + _SPARE_SECONDS


class Person(BaseModel):
    subject: str = Field(min_length=1)
    name: str
    groups: list[str]


class _Client(OAuth2Mixin[httpx2.Response], OpenIDMixin, BaseApp[httpx2.Response]):
    client_cls = OAuth2Client


class Provider:
    """Every method but `seal` and `unseal` may wait for the network."""

    def __init__(self, settings: Settings) -> None:
        gitlab = settings.GITLAB_URL and gitlab_address(settings.GITLAB_URL)
        issuer = settings.ISTOK_OIDC_ISSUER or gitlab
        client_id, secret = settings.ISTOK_OIDC_CLIENT_ID, settings.ISTOK_OIDC_CLIENT_SECRET
        if not (issuer and client_id and secret and settings.ISTOK_PUBLIC_URL):
            raise SettingsError(
                "Sign-in needs ISTOK_OIDC_CLIENT_ID, ISTOK_OIDC_CLIENT_SECRET, ISTOK_PUBLIC_URL, and either "
                "GITLAB_URL or ISTOK_OIDC_ISSUER. Set those that are missing."
            )
        self.issuer = issuer
        # Project ids mean something only on the GitLab that the base is synced from.
        self.is_gitlab = issuer == gitlab
        self.name = "GitLab" if self.is_gitlab else urlsplit(issuer).hostname or issuer
        self._callback = f"{settings.ISTOK_PUBLIC_URL}/auth/callback"
        self._key = OctKey.import_key(hmac.digest(secret.encode(), b"istok sign-in", "sha256"))
        self._client = _Client(
            FrameworkIntegration("istok"),
            client_id=client_id,
            client_secret=secret,
            server_metadata_url=f"{issuer}/.well-known/openid-configuration",
            client_kwargs={
                "code_challenge_method": "S256",
                # Authlib brings its own client, which is given the rules of Istok's.
                "verify": certificates(),
                "proxy": proxy_for(issuer),
                "trust_env": False,
                "timeout": PROVIDER_SECONDS,
            },
        )

    def start(self) -> dict[str, Any]:
        """The provider's page as `url`, and what `finish` needs: `state`, `nonce` and `code_verifier`."""
        with self._explained():
            offered = self._client.load_server_metadata().get("scopes_supported", ())
            optional = [scope for scope in ("profile", "groups", "offline_access") if scope in offered]
            scopes = ["openid", *(["read_api"] if self.is_gitlab else optional)]
            has_refresh = self.is_gitlab or "offline_access" in offered
            options = {} if has_refresh else _OFFLINE_ACCESS
            return self._client.create_authorization_url(self._callback, scope=" ".join(scopes), **options)

    def finish(self, code: str, started: dict[str, Any]) -> tuple[Person, Credentials]:
        with self._explained():
            token = self._client.fetch_access_token(
                self._callback, code=code, code_verifier=started["code_verifier"]
            )
            claims = self._client.parse_id_token(token, nonce=started["nonce"])
            credentials = Credentials.model_validate({**token, "groups": _groups(claims)})
        person = self.person(credentials)
        if claims is None or claims["sub"] != person.subject or not person.subject.isprintable():
            raise ProviderError(f"{self.issuer} gave no ID token for the user that it describes.")
        return person, credentials

    def renew(self, old: Credentials) -> Credentials:
        if old.refresh_token is None:
            raise RefusedError(f"The access token has expired, and {self.issuer} gave no refresh token.")
        with self._explained():
            token = self._client.fetch_access_token(
                self._callback, grant_type="refresh_token", refresh_token=old.refresh_token, scope=old.scope
            )
            groups = [] if self.is_gitlab else _groups(self._client.parse_id_token(token, nonce=None))
            return Credentials.model_validate(
                {**old.model_dump(exclude={"expires_at"}), **token, "groups": groups}
            )

    def person(self, credentials: Credentials) -> Person:
        with self._explained():
            claims = self._client.userinfo(
                token={"access_token": credentials.access_token, "token_type": "Bearer"}
            )
            names = (claims.get(claim) for claim in ("preferred_username", "nickname", "name", "sub"))
            name = "".join(filter(str.isprintable, str(next(filter(None, names), ""))))
            return Person(
                subject=claims["sub"], name=name[:100], groups=_groups(claims) or credentials.groups
            )

    def seal(self, value: dict[str, Any]) -> str:
        """Encrypted under the client secret, which is in neither the base nor a browser."""
        return jwe.encrypt_compact(dict(_ENCRYPTION), json.dumps(value), self._key)

    def unseal(self, sealed: str) -> dict[str, Any] | None:
        """None for what was not sealed under the present secret."""
        try:
            opened = jwe.decrypt_compact(sealed, self._key, algorithms=list(_ENCRYPTION.values()))
            return dict(json.loads(opened.plaintext or b""))
        except (JoseError, ValueError):
            return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """No cause is chained and no reply is quoted, since those may hold a token."""
        try:
            yield
        except AuthlibBaseError as error:
            kind = RefusedError if error.error == "invalid_grant" else ProviderError
            raise kind(f"The exchange with {self.issuer} failed: {error}") from None
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            is_refusal = status in (401, 403) and "authorization" in error.request.headers
            kind = RefusedError if is_refusal else ProviderError
            raise kind(f"{error.request.url} answered {status}.") from None
        except httpx2.HTTPError as error:
            raise ProviderError(f"{self.issuer} cannot be reached: {error!r}") from None
        except (JoseError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise ProviderError(
                f"{self.issuer} does not answer as an OpenID Connect provider does ({type(error).__name__})."
            ) from None


def _groups(claims: Mapping[str, Any] | None) -> list[str]:
    if claims and "groups" in claims.get("_claim_names", ()):
        logger.warning(
            "The user %s is in too many groups for the provider to name any. Have it send only the groups "
            "that are assigned to the application.",
            claims["sub"],
        )
    groups = (claims or {}).get("groups") or []
    return [groups] if isinstance(groups, str) else groups
