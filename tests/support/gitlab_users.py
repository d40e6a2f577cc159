"""The GitLab stand-in as an OpenID Connect provider, with users and their roles in its projects.

It follows GitLab's documents on OAuth, OpenID Connect, projects and users, and its `ProjectPolicy`. With
`manner`, it signs users in as Google or Entra ID does.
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
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

from istok.rag.base import open_base
from istok.rag.store.tables import accounts
from tests.support.gitlab_server import SUB_PATH, TOKEN, GitLabServer
from tests.support.loopback import reply
from tests.support.service import ServiceClient, running_service

CLIENT_ID, CLIENT_SECRET = "istok-application", "gloas-test-secret-0123456789"
GUEST, PLANNER, REPORTER, DEVELOPER = 10, 15, 20, 30
_FEATURES = ("repository", "issues", "merge_requests", "wiki")
_OWN_SCOPES = {"gitlab": ["api", "read_api"], "google": [], "entra": ["offline_access"]}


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
    auditor: bool = False
    blocked: bool = False
    # Ids of the projects that external authorization, a ban or an IP restriction keeps them out of.
    denied: frozenset = frozenset()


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
        self.manner = "gitlab"
        self.consented = set()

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
            path = urlsplit(environ["REQUEST_URI"]).path.removeprefix(SUB_PATH)
            status, body = self._for_user(self.access_tokens.get(credentials), path, query)
        else:
            return super().respond(environ, start_response)
        headers = {"Content-Type": "application/json"}
        if isinstance(body, list):
            size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
            headers |= {"X-Total-Pages": str(-(-len(body) // size))} if len(body) <= 10_000 else {}
            body = body[(page - 1) * size : page * size]
        return reply(start_response, status, json.dumps(body).encode(), headers)

    def _metadata(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/oauth/authorize",
            "token_endpoint": f"{self.url}/oauth/token",
            "userinfo_endpoint": f"{self.url}/oauth/userinfo",
            "jwks_uri": f"{self.url}/oauth/discovery/keys",
            "scopes_supported": ["openid", "profile", "email", *_OWN_SCOPES[self.manner]],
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
        if self.manner == "entra":
            groups = list(self.people[int(asked["user"])].groups)
            claims |= {"groups": groups} if len(groups) <= 200 else {"_claim_names": {"groups": "src1"}}
        token = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        token |= {"expires_in": self.token_seconds, "created_at": now, "scope": asked["scope"]}
        token["id_token"] = jwt.encode({"alg": "RS256", "kid": "1"}, claims, self.key)
        if self.manner == "google":
            self._as_google(token, asked, form)
        if self.manner == "entra" and "offline_access" not in asked["scope"].split():
            del token["refresh_token"]
        return 200, token

    def _as_google(self, token, asked, form):
        """A refresh token comes with a consent to offline access, and is never replaced."""
        consents = asked["user"] not in self.consented or asked.get("prompt") == "consent"
        self.consented.add(asked["user"])
        if "refresh_token" in form:
            self.refresh_tokens[form["refresh_token"]] = token["access_token"]
        if "refresh_token" in form or not (consents and asked.get("access_type") == "offline"):
            del self.refresh_tokens[token.pop("refresh_token")]

    def _for_user(self, granted, path, query):
        if granted is None or granted["until"] < time.time():
            return 401, {"error": "invalid_token"}
        user = self.people[int(granted["user"])]
        if path == "/oauth/userinfo":
            groups = {"groups": list(user.groups)} if self.manner == "gitlab" else {}
            return 200, {"sub": str(user.id), "nickname": user.name, **groups}
        if user.blocked or "read_api" not in granted["scope"].split():
            return 403, {"message": "403 Forbidden"}
        listed = filter(None, (self._shown(user, each) for each in self.projects.values()))
        listed = sorted(listed, key=lambda project: project["id"])
        match [unquote(part) for part in path.removeprefix("/api/v4/").split("/")]:
            case ["user"]:
                marks = {"is_admin": True, "is_auditor": user.auditor} if user.admin else {}
                return 200, {"id": user.id, "external": user.external, **marks}
            case ["projects", number] if int(number) not in user.denied:
                if found := [each for each in listed if each["id"] == int(number)]:
                    return 200, found[0]
            case ["projects"]:
                assert (query["order_by"], query["sort"]) == ("id", "asc")
                ids = range(int(query["id_after"]) + 1, int(query["id_before"]))
                least = int(query.get("min_access_level", 0))
                listed = [
                    each for each in listed if each["id"] in ids and user.roles.get(each["id"], 0) >= least
                ]
                return 200, [{"id": each["id"]} for each in listed] if "simple" in query else listed
            case [kind, name, "projects"] if (kind == "users") == (name in self.users):
                assert (query["order_by"], query["sort"], query["include_subgroups"]) == ("id", "asc", "true")
                if inside := [each for each in listed if each["path_with_namespace"].startswith(f"{name}/")]:
                    return 200, inside
        return 404, {"message": "404 Not Found"}

    def _shown(self, user, project):
        """As a list has it, which is also to a user who is denied the project."""
        project = {
            "visibility": "private",
            **{f"{name}_access_level": "enabled" for name in _FEATURES},
        } | project
        role, reads_all = user.roles.get(project["id"], 0), user.admin or user.auditor
        is_open = project["visibility"] in (("public",) if user.external else ("public", "internal"))
        if not (role or is_open or reads_all):
            return None
        for name in _FEATURES:
            is_member = reads_all or role >= (REPORTER if name == "merge_requests" else GUEST)
            level = project[f"{name}_access_level"]
            project[f"{name}_enabled"] = level == "enabled" or (level == "private" and is_member)
        reads_code = project.pop("repository_enabled") and (is_open or reads_all or role >= self.code_role)
        if not reads_code or project["id"] in user.denied:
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
