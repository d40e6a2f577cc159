"""Signing in, sessions and a user's own tokens, against the GitLab stand-in."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from istok.api.app import create_app
from istok.config.errors import SettingsError
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from istok.rag.store.access.callers import Accounts, Tokens, account_key
from tests.support.gitlab_users import (
    REPORTER,
    browser_of,
    pass_minutes,
    service_with_sign_in,
    signed_in,
    signing_key,
    way_back,
)
from tests.support.service import SECRET, SESSIONS, make_token, running_service, wait_until

ME, TOKENS = "/api/v1/me", "/api/v1/tokens"


def refusal(response):
    return response.status_code, response.json()["code"]


def renewals(gitlab):
    return sum(request.target.endswith("/oauth/token") for request in gitlab.requests) - 1


@pytest.fixture
def user(gitlab, service):
    gitlab.push("pay/safe", {"secret.txt": SECRET})
    ingest(open_base(), ["gitlab://pay"])
    return gitlab.add_user("user1", {"pay/safe": REPORTER})


def test_a_session_is_for_the_page_alone_and_nobody_is_anonymous(gitlab, service):
    assert refusal(service.get(ME)) == refusal(service.get("/anything")) == (401, "sign_in_needed")
    browser = browser_of(service)
    cookies = browser.get(way_back(browser, gitlab.add_user("user1"))).headers.get_list("set-cookie")
    assert all("HttpOnly" in cookie and "SameSite=lax" in cookie for cookie in cookies)
    assert browser.get(ME).json().items() >= {"user": "user1", "subject": "1", "admin": False}.items()

    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        for method, path in (("POST", SESSIONS), ("GET", SESSIONS), ("POST", "/auth/logout")):
            assert refusal(browser.request(method, path, headers=headers)) == (403, "other_site")
    service.cookies = browser.cookies
    assert (service.post(SESSIONS).status_code, service.get(SESSIONS).json()) == (403, {"sessions": []})
    assert browser.get(ME, headers={"X-Istok-Subject": "2"}).status_code == 401

    assert browser.post("/auth/logout").status_code == 204
    assert service.cookies["istok_session"] and service.get(ME).status_code == 401


def test_a_way_back_that_is_not_this_attempts_signs_nobody_in(gitlab, service):
    user, browser = gitlab.add_user("user1"), browser_of(service)

    def fails(address):
        assert browser.get(address).headers["Location"].endswith("/?sign-in=failed")
        assert browser.get(ME).status_code == 401

    fails(way_back(browser_of(service), user))
    fails(way_back(browser, user).replace("state=", "state=я"))
    fails(way_back(browser, user).replace("code=", "code=0"))
    fails(way_back(browser, user).replace("code=", "error=access_denied&x="))
    for claims in ({"nonce": "other"}, {"aud": "other"}, {"iss": "other"}, {"exp": 1}, {"sub": "2"}):
        gitlab.wrong_claims = claims
        fails(way_back(browser, user))
    gitlab.wrong_claims, gitlab.key = {}, signing_key("another")
    fails(way_back(browser, user))
    for cookie in ("x", "a.b.c.d.e", "e30....", "W10...."):
        browser.cookies = {"istok_sign_in": cookie}
        fails("/auth/callback?code=1&state=1")


def test_a_user_is_their_subject_and_not_their_name(gitlab, service, user):
    chat = signed_in(service, user).new_chat()
    namesakes = signed_in(service, gitlab.add_user("user1")), service.acting_as(make_token("user1"))
    assert [each.get(f"{SESSIONS}/{chat}").status_code for each in namesakes] == [404, 404]
    user.name = "renamed"
    browser = signed_in(service, user)
    assert (browser.messages(chat), browser.get(ME).json()["user"]) == ([], "renamed")


@pytest.mark.team
def test_an_own_token_follows_the_rights_with_no_session(gitlab, service, user):
    browser = signed_in(service, user)
    assert browser.post(TOKENS, json={"expires": "2000d"}).status_code == 422
    made, spare = browser.post(TOKENS).json(), browser.post(TOKENS, json={"expires": "1h"}).json()
    assert signed_in(service, gitlab.add_user("user2")).delete(f"{TOKENS}/{spare['id']}").status_code == 404
    assert browser.delete(f"{TOKENS}/{spare['id']}").status_code == 204
    assert [token["id"] for token in browser.get(TOKENS).json()["tokens"]] == [made["id"]]
    assert refusal(service.acting_as(spare["token"]).get(ME)) == (401, "token_invalid")
    browser.post("/auth/logout")

    chat = service.acting_as(made["token"]).new_chat()
    assert service.ask(chat)["found"]
    assert refusal(service.post(TOKENS)) == (403, "page_only")
    user.roles.clear()
    pass_minutes(10)
    assert not service.ask(chat)["found"]
    assert [(each.user, each.personal) for each in Tokens(open_base().database).all()] == [
        ("user1", True)
    ] * 2


def test_rights_are_renewed_ahead_of_time_and_close_when_they_cannot_be(gitlab, service, user):
    browser = signed_in(service, user)
    chat = browser.new_chat()
    gitlab.fail("/api/v4/projects", 502)
    pass_minutes(9)
    assert browser.ask(chat)["found"]
    wait_until(lambda: gitlab.faults[0].times < 1000)
    pass_minutes(1)
    closed = browser.get(f"{SESSIONS}/{chat}")
    assert refusal(closed) == (503, "rights_unknown") and closed.headers["Retry-After"]

    gitlab.faults.clear()
    pass_minutes(1)
    assert "1234" in browser.messages(chat)[1]["content"]


@pytest.mark.parametrize("how", ["blocked", "revoked"])
def test_a_user_whom_gitlab_refuses_must_sign_in_again(gitlab, service, user, how):
    browser = signed_in(service, user)
    service.acting_as(browser.post(TOKENS).json()["token"])
    user.blocked = how == "blocked"
    if how == "revoked":
        gitlab.access_tokens.clear()
    pass_minutes(10)
    assert refusal(service.get(ME)) == refusal(browser.get(ME)) == (401, "sign_in_needed")
    user.blocked = False
    signed_in(service, user)
    assert (service.get(ME).status_code, browser.get(ME).status_code) == (200, 401)


@pytest.mark.team
def test_several_services_use_a_refresh_token_once_and_show_it_nowhere(gitlab, service, user, caplog, setup):
    caplog.set_level(logging.DEBUG)
    # So short that every check renews it.
    gitlab.token_seconds = 100
    token = signed_in(service, user).post(TOKENS).json()["token"]
    with running_service() as other, ThreadPoolExecutor(8) as pool:
        clients = [service.acting_as(token), other.acting_as(token)] * 4
        for count in (2, 3):
            pass_minutes(10)
            assert set(pool.map(lambda client: client.get(ME).status_code, clients)) == {200}
            assert renewals(gitlab) == count
    written = caplog.text.encode()
    if setup == "embedded":
        written += b"".join(path.read_bytes() for path in Path("home").glob("istok.db*"))
        assert b"user1" in written
    assert not [each for each in (*gitlab.access_tokens, *gitlab.refresh_tokens) if each.encode() in written]


def test_the_stated_time_holds_by_the_clock(gitlab, no_encoders, monkeypatch):
    with service_with_sign_in(gitlab.environment | {"ISTOK_RIGHTS_MINUTES": "0.03"}, monkeypatch) as service:
        gitlab.push("pay/safe", {"secret.txt": SECRET})
        ingest(open_base(), ["gitlab://pay"])
        user = gitlab.add_user("user1", {"pay/safe": REPORTER})
        browser = signed_in(service, user)
        assert browser.get("/api/v1/sources").json()["sources"]
        user.roles.clear()
        time.sleep(0.03 * 60)
        assert browser.get("/api/v1/sources").json()["sources"] == []
        token = browser.post(TOKENS).json()["token"]

    # Taking the settings away opens nothing.
    for name in ("ISTOK_OIDC_CLIENT_ID", "ISTOK_OIDC_CLIENT_SECRET"):
        monkeypatch.delenv(name)
    with running_service() as service:
        assert service.get(ME).status_code == service.acting_as(token).get(ME).status_code == 401


def test_half_of_the_settings_start_no_service(monkeypatch):
    monkeypatch.setenv("ISTOK_OIDC_CLIENT_SECRET", "secret")
    with pytest.raises(SettingsError, match="ISTOK_OIDC_CLIENT_ID"):
        create_app()


def test_a_sign_in_fails_in_the_open_when_gitlabs_api_refuses_the_user(gitlab, service):
    browser = browser_of(service)
    back = browser.get(way_back(browser, gitlab.add_user("user1", blocked=True)))
    assert back.next_request.url.query == b"sign-in=failed" and "istok_session" not in browser.cookies


def test_revoking_by_name_ends_a_signed_in_users_tokens_too(gitlab, service, user):
    values = [
        signed_in(service, each).post(TOKENS).json()["token"] for each in (user, gitlab.add_user("user2"))
    ]
    values.append(make_token("user1"))
    assert len(Tokens(open_base().database).revoke("user1")) == 2
    assert [service.acting_as(value).get(ME).status_code for value in values] == [401, 200, 401]


def test_a_stopping_service_finishes_the_check_that_is_under_way(gitlab, no_encoders, monkeypatch):
    respond = gitlab.respond
    with service_with_sign_in(gitlab.environment, monkeypatch) as service:
        browser = signed_in(service, gitlab.add_user("user1"))
        pass_minutes(6)
        monkeypatch.setattr(gitlab, "respond", lambda *request: time.sleep(0.5) or respond(*request))
        assert browser.get(ME).status_code == 200
    account = Accounts(open_base().database).get(account_key(gitlab.url, "1"))
    assert datetime.now(UTC) - account.checked_at < timedelta(minutes=1)


def test_a_missing_comma_between_readers_is_an_error(monkeypatch):
    monkeypatch.setenv("ISTOK_OTHER_SOURCES", "group:pay group:hr")
    with pytest.raises(SettingsError, match="comma"):
        create_app()


def another_provider(gitlab, manner):
    gitlab.manner = manner
    return gitlab.environment | {"ISTOK_OIDC_ISSUER": gitlab.url, "GITLAB_URL": ""}


def test_a_google_session_outlives_its_access_tokens(gitlab, no_encoders, monkeypatch):
    with service_with_sign_in(another_provider(gitlab, "google"), monkeypatch) as service:
        user = gitlab.add_user("user1")
        # Only the first sign-in is a consent unless Istok asks for one.
        signed_in(service, user)
        browser = signed_in(service, user)
        for _ in range(2):
            for granted in gitlab.access_tokens.values():
                granted["until"] = 0
            pass_minutes(61)
            assert browser.get(ME).status_code == 200


def test_entras_groups_are_read_from_a_fresh_id_token(gitlab, no_encoders, monkeypatch, caplog):
    environment = another_provider(gitlab, "entra") | {"ISTOK_ADMINS": "group:7"}
    with service_with_sign_in(environment, monkeypatch) as service:
        user = gitlab.add_user("user1", groups=["7"])
        browser = signed_in(service, user)
        assert browser.get(ME).json()["admin"]
        for groups, is_admin in (([], False), (["7"], True), (list(map(str, range(201))), False)):
            user.groups = groups
            pass_minutes(10)
            assert browser.get(ME).json()["admin"] == is_admin
    assert "too many groups" in caplog.text
