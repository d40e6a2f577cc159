"""What a signed-in user reads, and what becomes of their old answers when that changes."""

import pytest

from istok.api.auth.sign_in import read_rights
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest, sync
from istok.rag.store.access.callers import StoredProject
from istok.rag.store.tables import documents
from tests.support.gitlab_users import (
    DEVELOPER,
    GUEST,
    PLANNER,
    REPORTER,
    pass_minutes,
    service_with_sign_in,
    signed_in,
)
from tests.support.service import SECRET, SESSIONS, ingested

ALL = "repository issues merge_requests wiki"
MEMBERS_ONLY = {f"{feature}_access_level": "private" for feature in ALL.split()}
PUBLIC, INTERNAL = {"visibility": "public"}, {"visibility": "internal"}
# A project's settings, the user's role in it, and what they read: as an ordinary and an external user.
CASES = [
    ({}, None, "", ""),
    ({}, GUEST, "issues wiki", "issues wiki"),
    ({}, PLANNER, "issues merge_requests wiki", "issues merge_requests wiki"),
    ({}, REPORTER, ALL, ALL),
    (MEMBERS_ONLY, PLANNER, "issues wiki", "issues wiki"),
    (MEMBERS_ONLY, DEVELOPER, ALL, ALL),
    ({"issues_access_level": "disabled"}, DEVELOPER, *["repository merge_requests wiki"] * 2),
    ({"repository_access_level": "disabled"}, DEVELOPER, "issues wiki", "issues wiki"),
    (INTERNAL, None, ALL, ""),
    (INTERNAL, GUEST, ALL, "issues wiki"),
    (INTERNAL | {"wiki_access_level": "private"}, None, "repository issues merge_requests", ""),
    (PUBLIC, None, ALL, ALL),
    (PUBLIC | {"repository_access_level": "private"}, None, "issues wiki", "issues wiki"),
    (PUBLIC | MEMBERS_ONLY, None, "", ""),
    (PUBLIC | MEMBERS_ONLY, GUEST, "repository issues wiki", "repository issues wiki"),
]
DEPLOY = "Когда выкладывается сервис?"


def rights_of(gitlab, user, ids, has_pages=True):
    gitlab.access_tokens["token"] = {"user": user.id, "scope": "read_api", "until": float("inf")}
    paths = {project["id"]: path for path, project in gitlab.projects.items()}
    gitlab.requests.clear()
    return read_rights(gitlab.url, "token", {n: StoredProject(paths[n], has_pages) for n in ids})


def test_each_feature_follows_its_own_level_and_the_role(gitlab):
    for number, (fields, *_) in enumerate(CASES, 1):
        gitlab.add(f"group/{number}", None, id=number, **fields)
    ids = range(1, len(CASES) + 1)
    user = gitlab.add_user("user1", {f"group/{n}": case[1] for n, case in enumerate(CASES, 1) if case[1]})

    def features():
        held = rights_of(gitlab, user, ids)
        return [" ".join(name for name in ALL.split() if (number, name) in held) for number in ids]

    assert features() == [case[2] for case in CASES]
    user.external = True
    assert features() == [case[3] for case in CASES]
    gitlab.code_role = PLANNER
    assert features()[1:3] == ["issues wiki", ALL]
    gitlab.code_role = REPORTER
    gitlab.fail("min_access_level=15", 400)
    assert features()[2:4] == ["issues wiki", ALL]
    gitlab.fail("/projects/2", 429, times=1)
    assert features()[1:4] == ["", "issues wiki", ALL]
    user.external, user.denied = False, set(ids)
    assert features() == [""] * len(CASES)
    for marks in ({"admin": True}, {"auditor": True}):
        user = gitlab.add_user("user2", **marks)
        assert [features()[n] for n in (0, 4, 6, 13)] == [ALL, ALL, "repository merge_requests wiki", ALL]


def test_the_cost_follows_the_memberships_and_the_bases_groups(gitlab):
    for number in range(1, 30_001):
        group = "strangers" if number % 100 else f"team{number % 3}/part{number % 7}"
        gitlab.add(f"{group}/{number}", None, id=number, **PUBLIC)
    wanted = set(range(100, 30_001, 100))
    joined = {path: REPORTER for path in gitlab.projects if path.startswith("team0/")}
    held = rights_of(gitlab, gitlab.add_user("user1", joined), wanted)
    assert ({number for number, _ in held}, len(gitlab.requests)) == (wanted, 5)


def test_a_few_projects_of_a_large_group_are_asked_for_by_id(gitlab):
    for number in range(1, 1001):
        gitlab.add(f"large/{number}", None, id=number, **PUBLIC)
    for number in range(1001, 1041):
        gitlab.add(
            f"{'user1' if number % 2 else 'closed'}/{number}", None, id=number, **PUBLIC if number % 2 else {}
        )
    user = gitlab.add_user("user2", denied={900})
    held = rights_of(gitlab, user, {5, 800, 900, *range(1001, 1041)})
    assert {number for number, _ in held} == {5, 800, *range(1001, 1041, 2)}
    assert len(gitlab.requests) == 9


def test_a_guest_is_not_asked_about_where_the_base_has_only_code(gitlab):
    for number in range(1, 51):
        gitlab.add(f"group/{number}", None, id=number)
    guest = gitlab.add_user("user1", dict.fromkeys(gitlab.projects, GUEST))
    assert (rights_of(gitlab, guest, range(1, 51), has_pages=False), len(gitlab.requests)) == (set(), 4)


@pytest.fixture
def projects(gitlab, service):
    gitlab.push("pay/safe", {"secret.txt": SECRET})
    gitlab.push("pay/docs", {"deploy.md": "Сервис выкладывается командой `make release` по вторникам.\n"})
    ingest(open_base(), ["gitlab://pay"])
    return gitlab.add_user("user1", {"pay/safe": REPORTER, "pay/docs": REPORTER})


@pytest.mark.team
def test_an_answer_is_withheld_until_the_right_returns(gitlab, service, projects, model):
    browser, roles = signed_in(service, projects), dict(projects.roles)
    chat = browser.new_chat()
    model.script(
        lambda request: f"Секретный код — 1234 {request.cite('1234')}.",
        lambda request: f"Сервис выкладывается по вторникам {request.cite('make')}. Код равен 91234 [1].",
        "Я не знаю: данные не найдены.",
    )
    [cited] = browser.ask(chat)["citations"]
    assert browser.ask(chat, DEPLOY)["removed"]
    assert browser.ask(chat, "Кто придумал секретный код?")["related"]
    assert "safe" in browser.ask(chat, "help")["answer"]
    before = browser.messages(chat)

    del projects.roles[gitlab.projects["pay/safe"]["id"]]
    pass_minutes(10)
    shown = browser.get(f"{SESSIONS}/{chat}", params={"html": True})
    assert [message["withheld"] for message in shown.json()["messages"][1::2]] == [True, False, False, True]
    assert "по вторникам" in shown.text
    assert not [word for word in ("— 1234", ": 1234", "91234", "secret.txt", "safe") if word in shown.text]
    assert browser.get(f"/api/v1/chunks/{cited['chunk_id']}").status_code == 404
    browser.ask(chat, DEPLOY)
    assert "Какой секретный код" in model.requests[-1].prompt and "1234" not in model.requests[-1].prompt

    projects.roles = roles
    pass_minutes(10)
    assert browser.messages(chat)[:8] == before
    assert "1234" in browser.get(f"/api/v1/chunks/{cited['chunk_id']}").text


@pytest.mark.team
def test_a_rename_or_a_reused_path_grants_nothing(gitlab, service, projects):
    old = signed_in(service, projects)
    chat = old.new_chat()
    [cited] = old.ask(chat)["citations"]
    passage = f"/api/v1/chunks/{cited['chunk_id']}"

    # The old project leaves the base, and a new one takes its path and the name of its file.
    gitlab.rename("pay/safe", "archive/safe")
    gitlab.push("pay/safe", {"secret.txt": "Секретный код: 5678\n"})
    sync(open_base(), ["gitlab://pay"])
    new = signed_in(service, gitlab.add_user("user2", {"pay/safe": REPORTER}))
    assert "5678" in new.ask(new.new_chat())["answer"]
    assert new.get(passage).status_code == 404
    gitlab.rename("pay/safe", "pay/vault")
    sync(open_base())
    assert "gitlab://pay/vault/" in new.ask(new.new_chat())["answer"]

    pass_minutes(10)
    assert not old.ask(old.new_chat())["found"]
    assert "1234" in old.messages(chat)[1]["content"]
    assert "1234" in old.get(passage).text and "vault" not in old.get(passage).text

    projects.roles = {gitlab.projects["pay/vault"]["id"]: REPORTER}
    pass_minutes(10)
    assert "5678" in old.ask(old.new_chat())["answer"]
    assert old.messages(chat)[1]["withheld"] and old.get(passage).status_code == 404


def test_a_project_that_is_listed_but_denied_is_closed(gitlab, service, projects):
    browser = signed_in(service, projects)
    chat = browser.new_chat()
    assert browser.ask(chat)["found"]
    projects.denied = {gitlab.projects["pay/safe"]["id"]}
    pass_minutes(10)
    assert browser.messages(chat)[1]["withheld"] and not browser.ask(chat)["found"]
    assert browser.ask(browser.new_chat(), DEPLOY)["found"]

    auditor = signed_in(service, gitlab.add_user("user2", auditor=True))
    assert auditor.ask(auditor.new_chat())["found"]


def test_a_guest_reads_the_issues_and_not_the_code(gitlab, service, projects):
    gitlab.tracker("pay/safe").open("issues", "Сменить секретный код", "Секретный код меняем в марте.")
    ingest(open_base(), ["gitlab://pay"], features={"issues": True})
    guest = signed_in(service, gitlab.add_user("user2", {"pay/safe": GUEST}))
    hits = guest.ask(guest.new_chat(), mode="search")["citations"]
    assert [hit["uri"].partition("#")[0] for hit in hits] == ["gitlab://pay/safe/-/issues/1"]


@pytest.mark.parametrize(
    ("setting", "readers"), [("", []), ("group:pay/ops, subject:2", [1, 2]), ("everyone", [1, 2, 3])]
)
def test_a_setting_says_who_reads_the_other_sources(
    gitlab, no_encoders, write_files, monkeypatch, setting, readers
):
    with service_with_sign_in(gitlab.environment | {"ISTOK_OTHER_SOURCES": setting}, monkeypatch) as service:
        kb = ingested(write_files({"note.txt": "Заметка.", "old.txt": SECRET}))
        # As in a base from before project ids, until its next sync.
        with open_base().database.writing() as connection:
            old = documents.update().where(documents.c.path == "old.txt")
            connection.execute(old.values(uri="gitlab://pay/safe/old.txt"))
        for groups in (["pay/ops"], [], ["pay"]):
            user = gitlab.add_user("2", groups=groups)
            browser = signed_in(service, user)
            listed = [source["uri"] for source in browser.get("/api/v1/sources").json()["sources"]]
            assert listed == ([kb.as_uri()] if user.id in readers else [])
            assert browser.get("/api/v1/sources", params={"under": "gitlab://pay"}).json()["sources"] == []


@pytest.mark.team
def test_a_setting_makes_administrators(gitlab, no_encoders, write_files, monkeypatch):
    with service_with_sign_in(gitlab.environment | {"ISTOK_ADMINS": "group:ops"}, monkeypatch) as service:
        ingested(write_files({"secret.txt": SECRET}))
        user = gitlab.add_user("user1", groups=["ops"])
        admin, other = signed_in(service, user), signed_in(service, gitlab.add_user("ops"))
        token = service.acting_as(admin.post("/api/v1/tokens").json()["token"])
        assert [each.get("/api/v1/me").json()["admin"] for each in (admin, other, token)] == [
            True,
            False,
            False,
        ]
        assert [each.get("/metrics").status_code for each in (admin, other, token)] == [200, 403, 403]
        chat = admin.new_chat()
        assert not admin.ask(chat)["found"]
        admin.ask(chat, "help")

        user.groups = []
        pass_minutes(10)
        assert admin.get("/metrics").status_code == 403
        assert not any(message["withheld"] for message in admin.messages(chat))


def test_another_provider_opens_no_gitlab_project(gitlab, service, projects, monkeypatch):
    elsewhere = {"ISTOK_OIDC_ISSUER": gitlab.url, "GITLAB_URL": f"{gitlab.origin}/another"}
    with service_with_sign_in(elsewhere, monkeypatch) as other:
        gitlab.requests.clear()
        assert signed_in(other, projects).get("/api/v1/sources").json()["sources"] == []
    assert not [request for request in gitlab.requests if "api" in request.target]
