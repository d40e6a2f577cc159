from datetime import UTC, datetime, timedelta

import pytest

from istok.config.errors import SettingsError, UsageError
from istok.rag.answers.citations import Span, citation_of
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, refresh, sync
from istok.rag.sources import gitlab as gitlab_source
from istok.rag.store.documents.origins import load_origins
from tests.support.indexed import counts, files_holding, indexed_hits, indexed_texts, uris_with

ALL = {"issues": True, "merge_requests": True, "wiki": True}


@pytest.fixture
def tracker(gitlab, monkeypatch):
    """Of a project with no commits. Only `ingest` lists in full, whenever the test runs."""
    monkeypatch.setattr(gitlab_source, "FULL_LISTING_SECONDS", 10**10)
    gitlab.add("pay/a", None, empty_repo=True)
    return gitlab.tracker("pay/a")


def cited(word):
    hit = next(hit for hit in indexed_hits() if word in hit.chunk.text)
    start = hit.chunk.text.index(word)
    line = next(line for line in hit.chunk.text.split("\n") if word in line)
    citation = citation_of(hit, Span(1, start, start + len(word)))
    return citation.uri, citation.url, line


def test_a_citation_opens_the_very_comment_and_its_text_has_author_date_and_state(base, gitlab, tracker):
    issue = tracker.open("issues", "Double charges", "Seen twice.", state="closed")
    question = tracker.comment(issue, "Why so?")
    tracker.comment(issue, "Unrelated.", author={"name": "user3"})
    tracker.comment(issue, "The retry had no key.", reply_to=question)
    request = tracker.open("merge_requests", "Add a key", state="merged")
    tracker.comment(request, "Hash it.", resolved=True, position={"new_path": "api.py", "new_line": 40})
    page = tracker.write("дежурство/On-call", "# Rota\r\n\r\nWeekly shifts.")
    tracker.comment(page, "Holidays too.")

    assert ingest(base, ["gitlab://pay"], features=ALL).added == 3

    uri, url = "gitlab://pay/a/-", f"{gitlab.url}/pay/a/-"
    assert cited("Double") == (
        f"{uri}/issues/1",
        f"{url}/issues/1",
        "2026-03-02 09:10 user1 (#1, closed): Double charges",
    )
    assert cited("retry") == (
        f"{uri}/issues/1#note_347",
        f"{url}/issues/1#note_347",
        "2026-03-02 09:40 user2 (#1, closed): The retry had no key.",
    )
    assert cited("Hash")[1:] == (
        f"{url}/merge_requests/1#note_348",
        "2026-03-02 10:00 user2 (!1, merged, api.py:40, resolved): Hash it.",
    )
    wiki = f"{url}/wikis/%D0%B4%D0%B5%D0%B6%D1%83%D1%80%D1%81%D1%82%D0%B2%D0%BE/On-call"
    assert cited("Weekly")[:2] == (f"{uri}/wikis/дежурство/On-call#L3", wiki)
    assert cited("Holidays")[1] == f"{wiki}#note_350"
    text = indexed_texts()[f"{uri}/issues/1"]
    assert text.index("Why so?") < text.index("The retry") < text.index("Unrelated.")
    assert {(hit.document.project_id, hit.document.feature) for hit in indexed_hits()} == {
        (gitlab.projects["pay/a"]["id"], feature) for feature in ALL
    }


def test_every_chunk_of_a_long_comment_names_its_author(base, tracker):
    paragraphs = "\n\n".join(f"Paragraph {number}. " + "More words here. " * 20 for number in range(12))
    tracker.comment(tracker.open("issues", "Long"), paragraphs)
    ingest(base, ["gitlab://pay"], features=ALL)
    chunks = [hit.chunk for hit in indexed_hits()][1:]
    assert len(chunks) > 2 and all(
        chunk.text.startswith("2026-03-02 09:20 user2 (#1, open): ") for chunk in chunks
    )
    assert {place for chunk in chunks for place in chunk.places} == {"note_345"}


def test_what_is_confidential_internal_secret_or_noise_is_never_stored(base, tracker, tmp_path):
    key = "MIIEowIBAAKCAQEA" + "x7Kq9Lm2Vb4Nc8Rt" * 3
    tracker.open("issues", "Breach", "hushhush", confidential=True)
    issue = tracker.open("issues", "Login fails with password: Zx81kkQp3", "postgres://app:Tr0ub4dor3@db/app")
    tracker.comment(issue, "staffonly", internal=True)
    tracker.comment(issue, "oldstaffonly", confidential=True)
    tracker.comment(issue, "changed the milestone", system=True)
    tracker.comment(issue, f"-----BEGIN RSA PRIVATE KEY-----\n{key}\n{key}\n-----END RSA PRIVATE KEY-----")
    tracker.write("db", "пароль: Qw3rty99z")

    report = ingest(base, ["gitlab://pay"], features=ALL)

    assert report.with_secrets == ["gitlab://pay/a/-/issues/2", "gitlab://pay/a/-/wikis/db"]
    for word in ("hushhush", "staffonly", "milestone", "Zx81kkQp3", "Tr0ub4dor3", "Qw3rty99z", key):
        assert files_holding(tmp_path / "home", word) == [], word


def test_a_sync_asks_for_what_changed_and_reads_only_that(base, gitlab, tracker):
    issues = [tracker.open("issues", f"Topic {number}") for number in range(105)]
    old = tracker.comment(issues[0], "ancient")
    for issue in issues[1:]:
        tracker.edit(issue)
    recent = tracker.comment(issues[-1], "regretted")
    ingest(base, ["gitlab://pay/a"], features={"issues": True})
    tracker.comment(issues[1], "newcomer")
    issues[-1]["notes"].remove(recent)
    issues[0]["notes"].remove(old)
    gitlab.requests.clear()

    assert counts(sync(base)) == {"updated": 2, "unchanged": 103, "skipped": 1}
    assert uris_with("newcomer") and not uris_with("regretted") and uris_with("ancient")
    targets = [request.target for request in gitlab.requests]
    assert len(targets) == 6 and "updated_after=2026-03-03" in targets[1]

    with pytest.MonkeyPatch.context() as an_hour_later:
        an_hour_later.setattr(gitlab_source, "FULL_LISTING_SECONDS", 1e-3)
        assert sync(base).updated == 1 and not uris_with("ancient")

    # Most of the project at once, and among them the one that the first page does not show.
    for issue in issues[:30]:
        issue["confidential"] = True
    for issue in issues[30:60]:
        del tracker.issues[issue["iid"]]
    report = sync(base)
    assert (report.removed, report.held_back, report.problems) == (60, 0, [])


def test_an_edit_that_gitlab_does_not_date_is_found(base, tracker):
    tracker.clock = datetime.now(UTC) - timedelta(minutes=20)
    note = tracker.comment(tracker.open("issues", "Fresh"), "typo")
    ingest(base, ["gitlab://pay"], features=ALL)
    note["body"] = "mended"
    assert sync(base).updated == 1 and uris_with("mended")


def test_failures_lose_nothing_and_do_not_keep_a_confidential_issue(base, gitlab, tracker):
    first, second = tracker.open("issues", "One"), tracker.open("issues", "Two")
    ingest(base, ["gitlab://pay/a"], features=ALL)
    tracker.comment(first, "belated")
    tracker.edit(second)
    gitlab.fail("/discussions", 500, times=4)
    assert [problem.uri for problem in sync(base).problems] == ["gitlab://pay/a/-/issues/1"]
    assert not sync(base).problems and uris_with("belated")

    tracker.closed = {"issues", "wiki"}
    report = sync(base)
    assert "--no-issues" in report.problems[0].reason and len(indexed_texts()) == 2
    assert report.skipped_by_reason["closed to GITLAB_TOKEN"] == 1

    tracker.closed = set()
    tracker.edit(first, confidential=True)
    gitlab.projects["pay/a"]["empty_repo"] = False
    gitlab.fail("/pay/a.git", 403)
    assert counts(sync(base)) == {"removed": 1, "failed": 1}


def test_the_choice_is_remembered_inherited_and_can_be_taken_back(base, gitlab, tracker):
    gitlab.add("pay/b", None, empty_repo=True)
    for one in (tracker, gitlab.tracker("pay/b")):
        one.open("issues", "Topic")
        one.write("home", "Welcome")

    def after(source, **features):
        assert not ingest(base, [f"gitlab://{source}"], features=features).problems
        assert not sync(base).problems
        return sorted(name.replace("/-/", " ") for name in indexed_texts("gitlab://pay"))

    assert after("pay") == []
    assert after("pay", issues=True) == after("pay/a") == ["a issues/1", "b issues/1"]
    assert after("pay/b", issues=False) == after("pay") == ["a issues/1"]
    assert after("pay", issues=False, wiki=True) == ["a wikis/home", "b wikis/home"]
    gitlab.projects["pay/a"]["wiki_access_level"] = "disabled"
    assert after("pay") == ["b wikis/home"]


def test_the_options_need_gitlab_and_a_token(base, gitlab, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="gitlab://"):
        ingest(base, [str(tmp_path)], features=ALL)
    monkeypatch.delenv("GITLAB_TOKEN")
    with pytest.raises(SettingsError, match="GITLAB_TOKEN"):
        ingest(base, ["gitlab://pay"], features=ALL)


def test_a_folder_named_dash_a_forgotten_issue_and_a_rename(base, gitlab, tracker):
    gitlab.push("pay/a", {"-/issues/1": "a file", "-/blob/-/issues/1": "another", "-/notes.md": "plain"})
    tracker.open("issues", "Kept")
    tracker.open("issues", "Forgotten")
    ingest(base, ["gitlab://pay/a"], features=ALL)
    forget(base, "gitlab://pay/a/-/issues/2")
    gitlab.rename("pay/a", "shop/b")

    assert counts(sync(base)) == {"unchanged": 4}
    assert set(indexed_texts("gitlab://shop/b/-")) == {
        "issues/1",
        "blob/-/issues/1",
        "blob/-/blob/-/issues/1",
        "notes.md",
    }
    assert cited("Kept")[1] == f"{gitlab.url}/shop/b/-/issues/1"


def test_one_project_is_synced_by_itself_unless_it_has_moved(base, gitlab, tracker):
    for name in ("pay/b", "pay/out"):
        gitlab.add(name, None, empty_repo=True)
    trackers = [gitlab.tracker(name) for name in ("pay/a", "pay/b", "pay/out")]
    for one in trackers:
        one.open("issues", "First")
    ingest(base, ["gitlab://pay"], features={"issues": True})
    forget(base, "gitlab://pay/out")
    for one in trackers:
        one.open("issues", "Second")
    before, number = load_origins(base.database), gitlab.projects["pay/a"]["id"]
    gitlab.requests.clear()

    assert refresh(base, {1: "other/x", 2: "pay/out"}, timedelta(hours=1)).sources == []
    assert gitlab.requests == []
    assert counts(refresh(base, {number: "pay/a"}, None)) == {"added": 1, "unchanged": 1, "skipped": 1}
    assert uris_with("Second") == {"gitlab://pay/a/-/issues/2"} and load_origins(base.database) == before

    gitlab.rename("pay", "money")
    assert not refresh(base, {number: "money/a"}, None).problems
    assert uris_with("Second") == {"gitlab://money/a/-/issues/2", "gitlab://money/b/-/issues/2"}


@pytest.mark.parametrize("purge", [False, True])
def test_a_forgotten_part_of_a_project_returns_when_it_is_ingested_by_name(base, gitlab, purge):
    gitlab.push("pay/a", {"кадры/a.md": "one", "b.md": "two", "c.md": "three"})
    gitlab.tracker("pay/a").open("issues", "Double charges")
    ingest(base, ["gitlab://pay"], features=ALL)
    everything = set(indexed_texts())
    parts = [f"gitlab://pay/a/{part}" for part in ("кадры", "b.md", "-/issues/1")]
    for part in (*parts, "gitlab://pay/a/c.md"):
        forget(base, part, purge=purge)

    report = ingest(base, parts)

    assert (report.sources, report.added, report.problems) == (["gitlab://pay"], 3, [])
    assert set(indexed_texts()) == everything - {"gitlab://pay/a/c.md"}
    assert "404" in ingest(base, ["gitlab://pay/a/none.md"]).problems[0].reason


def test_the_issues_of_a_project_that_is_gone_are_held_back_like_its_files(base, gitlab, tracker):
    for number in range(21):
        tracker.open("issues", f"Fault {number}")
    ingest(base, ["gitlab://pay"], features={"issues": True})
    del gitlab.projects["pay/a"]

    assert sync(base).held_back == 21
    assert sync(base, ["gitlab://pay/a"]).removed == 21
