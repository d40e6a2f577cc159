import pytest

from istok.config.errors import SettingsError
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from tests.support.confluence_server import TOKEN, ConfluenceServer, MediaServer
from tests.support.indexed import counts, files_holding, indexed_hits, indexed_texts, uris_with
from tests.support.service import SECRET, running_service

SPACE = "confluence://DEV"
CODE_MACRO = (
    '<ac:structured-macro ac:name="code"><ac:plain-text-body><![CDATA[make release <tag>]]>'
    "</ac:plain-text-body></ac:structured-macro>"
)


@pytest.fixture
def media():
    with MediaServer().running() as server:
        yield server


@pytest.fixture(params=["data center", "cloud"])
def wiki(request, media, monkeypatch):
    with ConfluenceServer(media if request.param == "cloud" else None).running() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def test_pages_and_attachments_are_read_with_dates_and_links(base, wiki, media, tmp_path):
    page = wiki.add("CI/CD & выкладка?", f"<h2>Откат</h2><p>По&nbsp;вторникам.</p>{CODE_MACRO}")
    wiki.add("Новости", "<p>Пишите {% if x %}.</p>", "blogpost")
    wiki.add("Раздел")
    wiki.add("Чужая", "<p>Чужая.</p>", space="HR")
    wiki.attach(page, "цены 100%.csv", "товар;цена\nгвоздь;5\n".encode("cp1251"))
    wiki.attach(page, "demo.mp4", b"\0")

    assert counts(ingest(base, [SPACE])) == {"added": 3, "skipped": 2}

    texts = indexed_texts(SPACE)
    text = texts["1001/CI∕CD%20&%20выкладка%3F"]
    assert all(part in text for part in ("Updated 2026-03-01, user2", "вторникам", "make release <tag>"))
    assert texts["1002/Новости"].endswith("Пишите {% if x %}.")
    assert "гвоздь" in texts["1001/attachments/цены%20100%25.csv"]
    assert indexed_hits()[0].document.url == f"{wiki.origin}{wiki.context}/pages/viewpage.action?pageId=1001"
    assert [request.credentials for request in media.requests] == [None] * bool(wiki.media)
    assert files_holding(tmp_path / "home", TOKEN) == []


def test_a_sync_reads_only_changes_and_follows_renames_moves_and_deletions(base, wiki):
    wiki.most_results = 7
    pages = [wiki.add(f"Страница {n}", f"<p>Текст {n}</p>") for n in range(30)]
    file = wiki.attach(pages[0], "a.txt", b"walrus")
    assert counts(ingest(base, [SPACE])) == {"added": 31}

    wiki.requests.clear()
    wiki.missed = {pages[9].id, file.id}
    assert counts(sync(base)) == {"unchanged": 31}
    assert len(wiki.requests) == 9

    for page in pages[5:]:
        page.edit(title=f"Архив {page.id}")
    pages[1].edit(body="<p>condor</p>")
    pages[2].space = "HR"
    wiki.delete(pages[3])
    file.parent = pages[4]
    assert not sync(base).problems
    assert len(indexed_texts()) == 29 and len(uris_with("Архив")) == 25
    assert uris_with("condor") == {f"{SPACE}/1002/Страница%201"}
    assert uris_with("walrus") == {f"{SPACE}/1005/attachments/a.txt"}

    for page in pages[5:]:
        wiki.delete(page)
    sync(base)
    assert len(indexed_texts()) == 29
    assert sync(base, [SPACE]).removed == 25


def test_a_restriction_of_a_page_or_of_anything_above_it_keeps_it_out(base, wiki):
    home = wiki.add("Главная", "<p>open</p>")
    closed = wiki.add("Оклады", "<p>walrus</p>", parent=home, reader=("group", "staff"))
    child = wiki.add("Премии", "<p>walrus</p>", parent=wiki.add("Год", "<p>walrus</p>", parent=closed))
    wiki.attach(child, "a.txt", b"walrus")
    wiki.add("В папке", "<p>walrus</p>", parent=wiki.add("Папка", type="folder", reader=("user", "user1")))
    wiki.add("В общей", "<p>open</p>", parent=wiki.add("Общая", type="folder"))
    draft = wiki.add("Черновик", type="draft")
    wiki.add("Под черновиком", "<p>walrus</p>", parent=wiki.items.pop(draft.id))

    report = ingest(base, [SPACE])

    assert counts(report) == {"added": 2, "skipped": 5} and not uris_with("walrus")
    assert "view restriction" in report.model_dump_json() and "Оклады" not in report.model_dump_json()
    child.parent = home
    assert counts(sync(base))["added"] == 2


def test_pages_that_become_restricted_leave_at_once_and_old_answers_too(base, wiki):
    home = wiki.add("Сейф", f"<p>{SECRET}</p>")
    for n in range(25):
        wiki.add(f"Страница {n}", f"<p>Текст {n}</p>", parent=home)
    ingest(base, [SPACE])
    with running_service() as client:
        chat = client.new_chat()
        assert client.ask(chat)["citations"][0]["uri"].startswith(f"{SPACE}/1001/Сейф")
        home.edit(title="Касса")
        sync(base)
        assert "1234" in client.messages(chat)[1]["content"]
        home.reader = ("user", "user1")
        wiki.fail("attachment", 500)
        assert counts(sync(base)) == {"removed": 26, "failed": 1}
        assert "1234" not in client.messages(chat)[1]["content"]


@pytest.mark.parametrize("change", [{"reader": ("user", "user2")}, {"space": "HR"}])
def test_pages_that_are_hidden_or_moved_leave_at_once_and_old_answers_too(base, wiki, change):
    wiki.add("Главная", "<p>one</p>")
    pages = [wiki.add("Сейф", f"<p>{SECRET}</p>"), *(wiki.add(f"N{n}", f"<p>{n}</p>") for n in range(25))]
    ingest(base, [SPACE])
    with running_service() as client:
        chat = client.new_chat()
        assert client.ask(chat)["found"]
        for page in pages:
            vars(page).update(change)
        assert counts(sync(base)) == {"unchanged": 1, "removed": 26}
        assert "1234" not in client.messages(chat)[1]["content"]

        vars(pages[0]).update(reader=None, space="DEV")
        assert counts(sync(base))["added"] == 1
        wiki.delete(pages[0])
        assert counts(sync(base))["removed"] == 1
        assert "1234" in client.messages(chat)[1]["content"]


def test_comments_are_read_with_their_page_and_follow_its_restriction(base, wiki):
    page, closed = wiki.add("Релиз", "<p>one</p>"), wiki.add("Оклады", reader=("group", "staff"))
    first = wiki.comment(page, "Перенесли на четверг.")
    wiki.comment(closed, "walrus")
    assert counts(ingest(base, [SPACE])) == {"added": 1, "skipped": 1} and not uris_with("walrus")
    assert "Comment of 2026-03-01, user2\n\nПеренесли на четверг." in indexed_texts(SPACE)["1001/Релиз"]
    assert counts(sync(base)) == {"unchanged": 1, "skipped": 1}

    wiki.delete(first)
    wiki.comment(page, "condor")
    assert counts(sync(base))["updated"] == 1
    assert uris_with("condor") and not uris_with("четверг")


def test_a_mention_gives_the_person_s_name(base, wiki):
    mention = f'<ac:link><ri:user ri:{"account-id" if wiki.media else "userkey"}="{{}}" /></ac:link>'
    wiki.add("Дежурства", f"<p>Дежурит {mention.format('ff80')}, раньше {mention.format('gone')}.</p>")
    ingest(base, [SPACE])
    assert indexed_texts(SPACE)["1001/Дежурства"].endswith("Дежурит @user3 <ops>, раньше @unknown.")


def test_throttling_is_waited_out_and_a_failure_removes_nothing(base, wiki, media, monkeypatch):
    wiki.attach(wiki.add("Главная", "<p>one</p>"), "a.txt", b"two")
    wiki.fail("search", 429, times=5, headers={"Retry-After": "0"})
    assert counts(ingest(base, [SPACE])) == {"added": 2}

    def failure():
        [problem] = sync(base).problems
        wiki.faults.clear()
        assert len(indexed_texts()) == 2
        return problem.reason

    for status, details, reason in (
        (503, {}, "503"),
        (403, {}, "403"),
        (200, {"body": b"<html>Log in</html>"}, "CONFLUENCE_URL"),
        (200, {"body": b'{"results": [], "_links": {"next": "/?start=0"}}'}, "loop"),
        (302, {"headers": {"Location": f"{media.origin}/login"}}, "no other server"),
    ):
        wiki.fail("search", status, **details)
        assert reason in failure()
    wiki.items.clear()
    assert "Nothing was removed" in failure()
    monkeypatch.setenv("CONFLUENCE_TOKEN", "wrong")
    assert "CONFLUENCE_TOKEN" in failure()
    assert not any(request.credentials for request in media.requests)


def test_a_wrong_name_is_explained_and_a_page_can_be_forgotten(base, wiki, monkeypatch):
    wiki.add("Главная", "<p>one</p>")
    wiki.add("Вторая", "<p>two</p>")
    for name, reason in (("NONE", "no page"), ("dev", SPACE), ('DEV"or', "whole space"), ("DEV/1", "whole")):
        assert reason in ingest(base, [f"confluence://{name}"]).problems[0].reason
    ingest(base, [SPACE])
    forget(base, f"{SPACE}/1002")
    assert counts(sync(base)) == {"unchanged": 1}
    assert counts(ingest(base, [f"{SPACE}/1002"]))["added"] == 1
    monkeypatch.delenv("CONFLUENCE_TOKEN")
    with pytest.raises(SettingsError, match="CONFLUENCE_TOKEN"):
        ingest(base, [SPACE])
