"""The GitLab stand-in as an OpenID Connect provider, with users and their roles in its projects.

It follows GitLab's documents on OAuth, OpenID Connect, projects and users. It only reports a project's
settings and a user's role; what those let the user read is for Istok to work out.
"""

import hashlib
import json
import secrets
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from urllib.parse import parse_qsl, urlencode

from joserfc import jwt
from joserfc.jwk import RSAKey

from istok.rag.base import open_base
from istok.rag.store.chat_tables import accounts
from tests.support.gitlab_server import SUB_PATH, TOKEN, GitLabServer
from tests.support.loopback import reply
from tests.support.service import ServiceClient, running_service

CLIENT_ID, CLIENT_SECRET = "istok-application", "gloas-test-secret-0123456789"
GUEST, PLANNER, REPORTER, DEVELOPER = 10, 15, 20, 30
_FEATURES = ("repository", "issues", "merge_requests", "wiki")


@cache
def signing_key(_name="own"):
    return RSAKey.generate_key(2048, {"kid": "1"})


@dataclass
class User:
    id: int
    name: str
    # By project id.
    roles: dict = field(default_factory=dict)
    groups: tuple = ()
    external: bool = False
    admin: bool = False
    blocked: bool = False


class GitLabWithUsers(GitLabServer):
    def __init__(self, folder):
        super().__init__(folder)
        self.people = {}
        self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}
        self.token_seconds = 7200
        # The least role that reads a private project's code: Reporter, or Planner in recent versions.
        self.code_role = REPORTER
        self.key = signing_key()
        # Claims that replace the right ones in an ID token.
        self.wrong_claims = {}

    @property
    def environment(self):
        application = {"ISTOK_OIDC_CLIENT_ID": CLIENT_ID, "ISTOK_OIDC_CLIENT_SECRET": CLIENT_SECRET}
        return {"GITLAB_URL": self.url, "GITLAB_TOKEN": TOKEN, **application}

    def add_user(self, name, roles=None, **fields):
        """`roles` go by path."""
        by_id = {self.projects[path]["id"]: role for path, role in (roles or {}).items()}
        user = self.people[len(self.people) + 1] = User(len(self.people) + 1, name, by_id, **fields)
        return user

    def respond(self, environ, start_response):
        path = environ["PATH_INFO"].removeprefix(SUB_PATH)
        query = dict(parse_qsl(environ["QUERY_STRING"]))
        scheme, _, credentials = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        if path == "/oauth/authorize":
            code = secrets.token_hex(8)
            self.codes[code] = query
            back = f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
            return reply(start_response, 302, headers={"Location": back})
        if path == "/.well-known/openid-configuration":
            status, body = 200, self._metadata()
        elif path == "/oauth/discovery/keys":
            status, body = 200, {"keys": [signing_key().as_dict(private=False)]}
        elif path == "/oauth/token":
            status, body = self._token(credentials, dict(parse_qsl(environ["wsgi.input"].read().decode())))
        elif scheme == "Bearer":
            status, body = self._for_user(self.access_tokens.get(credentials), path, query)
        else:
            return super().respond(environ, start_response)
        return reply(start_response, status, json.dumps(body).encode(), {"Content-Type": "application/json"})

    def _metadata(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/oauth/authorize",
            "token_endpoint": f"{self.url}/oauth/token",
            "userinfo_endpoint": f"{self.url}/oauth/userinfo",
            "jwks_uri": f"{self.url}/oauth/discovery/keys",
            "scopes_supported": ["api", "read_api", "openid", "profile", "email"],
            "id_token_signing_alg_values_supported": ["RS256"],
        }

    def _token(self, client, form):
        if client != b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode():
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "refresh_token":
            # Using it ends both it and its access token.
            earlier = self.refresh_tokens.pop(form["refresh_token"], None)
            asked = self.access_tokens.pop(earlier, None)
        else:
            asked = self.codes.pop(form["code"], None)
            challenge = urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            given = (challenge.decode().rstrip("="), form["redirect_uri"])
            asked = asked if asked and given == (asked["code_challenge"], asked["redirect_uri"]) else None
        if asked is None:
            return 400, {"error": "invalid_grant"}
        access, refresh, now = secrets.token_hex(32), secrets.token_hex(32), int(time.time())
        self.access_tokens[access] = asked | {"until": now + self.token_seconds}
        self.refresh_tokens[refresh] = access
        claims = {"iss": self.url, "sub": asked["user"], "aud": CLIENT_ID, "nonce": asked["nonce"]}
        claims |= {"iat": now, "exp": now + 120, **self.wrong_claims}
        return 200, {
            **{"access_token": access, "refresh_token": refresh, "token_type": "Bearer"},
            **{"expires_in": self.token_seconds, "created_at": now, "scope": asked["scope"]},
            "id_token": jwt.encode({"alg": "RS256", "kid": "1"}, claims, self.key),
        }

    def _for_user(self, granted, path, query):
        if granted is None or granted["until"] < time.time():
            return 401, {"error": "invalid_token"}
        user = self.people[int(granted["user"])]
        if path == "/oauth/userinfo":
            return 200, {"sub": str(user.id), "nickname": user.name, "groups": list(user.groups)}
        if user.blocked or "read_api" not in granted["scope"].split():
            return 403, {"message": "403 Forbidden"}
        if path == "/api/v4/user":
            return 200, {"id": user.id, "external": user.external} | (
                {"is_admin": True} if user.admin else {}
            )
        assert (path, query["order_by"], query["sort"]) == ("/api/v4/projects", "id", "asc")
        ids = range(int(query["id_after"]) + 1, int(query["id_before"]))
        least, size = int(query.get("min_access_level", 0)), min(int(query.get("per_page", 20)), 100)
        shown = (self._shown(user, each, least) for each in self.projects.values() if each["id"] in ids)
        listed = sorted(filter(None, shown), key=lambda project: project["id"])[:size]
        return 200, [{"id": project["id"]} for project in listed] if query.get("simple") == "true" else listed

    def _shown(self, user, project, least):
        project = {
            "visibility": "private",
            **{f"{name}_access_level": "enabled" for name in _FEATURES},
        } | project
        role = user.roles.get(project["id"], 0)
        is_open = project["visibility"] in (("public",) if user.external else ("public", "internal"))
        if role < least or not (role or is_open or user.admin):
            return None
        if not (is_open or user.admin or role >= self.code_role):
            del project["default_branch"]
        return project


@contextmanager
def service_with_sign_in(environment, monkeypatch):
    """Gives a client that nobody has signed in with."""
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with running_service(lambda address: monkeypatch.setenv("ISTOK_PUBLIC_URL", address)) as client:
        yield client


def browser_of(service):
    """A client with cookies of its own, whose requests come from the page."""
    address = str(service.base_url).rstrip("/")
    return ServiceClient(
        base_url=address, headers={"Origin": address}, timeout=120, trust_env=False, verify=False
    )


def way_back(browser, user):
    """Goes to the provider as `user`, and gives the address that it sends the browser back to."""
    provider = browser.get("/auth/login").headers["Location"]
    return browser.get(f"{provider}&user={user.id}").headers["Location"]


def signed_in(service, user):
    browser = browser_of(service)
    assert browser.get(way_back(browser, user)).next_request.url.query == b""
    return browser


def pass_minutes(minutes):
    """For everyone's rights, and for the pause after a failed check."""
    with open_base().database.writing() as connection:
        for row in connection.execute(accounts.select()).all():
            times = {name: row._mapping[name] for name in ("checked_at", "busy_until")}
            earlier = {name: time and time - timedelta(minutes=minutes) for name, time in times.items()}
            connection.execute(accounts.update().where(accounts.c.user_id == row.user_id), earlier)
