import shutil

import pytest

from istok.config.errors import UsageError
from istok.rag import uris
from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.navigation.history import history, whom_to_ask
from istok.rag.navigation.view import viewing
from istok.rag.retrieval.commits import find_commits
from istok.rag.text.terms import terms
from istok.rag.values import Scope
from tests.support.gitlab_server import commit, git
from tests.support.indexed import counts, files_holding, indexed_hits, uris_with


def commits():
    return [hit.chunk.text for hit in indexed_hits(commits=True)]


def subjects(base, path, **scope):
    with viewing(base, Scope(**scope)) as view:
        return [hit.chunk.heading for hit in history(view, path).hits]


def contacts(base, path, **scope):
    hits = [hit for hit in indexed_hits() if hit.document.uri.endswith(path)]
    with viewing(base, Scope(**scope)) as view:
        return [(each.name, each.role) for each in whom_to_ask(view, hits)]


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "shop"
    commit(folder, {"api/pay.md": "one", "hr/salaries.md": "two"}, "Start", "user1", "2026-01-01")
    commit(folder, {"api/pay.md": "three", "api/old.md": "x"}, "Retry payments", "user2", "2026-02-01")
    commit(folder, {"hr/salaries.md": "four"}, "Raise kumquat", "user3", "2026-03-01")
    commit(folder, {"api/old.md": None}, "Drop the old one", "user2", "2026-04-01")
    return folder


@pytest.mark.team
def test_commits_are_stored_apart_from_files_and_follow_a_forced_push(base, clone):
    report = ingest(base, [str(clone)])

    assert counts(report) == {"added": 2, "skipped": 1} and report.commits == 4
    assert status(base).documents == 2 and uris_with("kumquat") == set()
    assert commits()[1] == "2026-02-01 user2: Retry payments\n• api/old.md (added)\n• api/pay.md (changed)"
    before = indexed_hits(commits=True)
    assert before[-1].uri_at() == f"{uris.file_uri(clone)}/-/commit/{git(clone, 'rev-parse', 'HEAD')}"
    assert subjects(base, "api") == ["Drop the old one", "Retry payments", "Start"]
    assert subjects(base, "shop/api/old.md") == ["Drop the old one", "Retry payments"]
    assert subjects(base, before[2].document.full_path) == ["Raise kumquat"]
    assert len(subjects(base, "shop")) == len(subjects(base, "")) == 4

    git(clone, "reset", "--hard", "HEAD~2")
    commit(clone, {"api/pay.md": "five"}, "Rewritten")
    assert sync(base).commits == 1
    assert indexed_hits(commits=True)[:2] == before[:2]
    assert subjects(base, "shop") == ["Rewritten", "Retry payments", "Start"]
    forget(base, str(clone))
    assert commits() == []


def test_the_number_of_commits_follows_the_setting(base, clone, monkeypatch):
    for count in (2, 3, 1, 0):
        monkeypatch.setenv("ISTOK_HISTORY_COMMITS", str(count))
        ingest(base, [str(clone)])
        assert len(commits()) == count


def test_no_secret_address_or_ignored_path_is_stored(base, tmp_path):
    message = "Connect\n\nUse postgres://app:Zq8kT2vLm9xW@db/main\n\nSigned-off-by: user2 <user2@example.org>"
    files = {"a.md": "one", ".env": "A=1", "dumps/clients.csv": "a,b", "доки/б в.md": "two"}
    commit(tmp_path / "work", files, message, "user1@example.net")
    commit(tmp_path / "work", {"dumps/clients.csv": None, ".env": None}, "Remove the dump")
    commit(tmp_path / "work", {".gitignore": "dumps/\n"})

    ingest(base, [str(tmp_path / "work")])

    first, _ = commits()
    assert (
        "user1: Connect" in first and "Signed-off-by: user2\n• a.md (added)\n• доки/б в.md (added)" in first
    )
    for text in ("Zq8kT2vLm9xW", "example.org", "example.net", "example.com", "clients.csv"):
        assert files_holding(tmp_path / "home", text) == []


def test_a_folder_of_a_repository_has_only_its_own_history(base, clone):
    ingest(base, [str(clone / "api")])
    assert len(commits()) == 3 and commits()[0] == "2026-01-01 user1: Start\n• pay.md (added)"

    ingest(base, [str(clone.parent / "shop")])
    assert len(commits()) == 4 and subjects(base, "pay.md") == ["Retry payments", "Start"]


def test_a_shallow_clone_or_no_git_has_less_history(base, clone, tmp_path, monkeypatch):
    copy = tmp_path / "clones" / "copy"
    git(tmp_path, "clone", "--depth=2", clone.as_uri(), copy)
    git(tmp_path, "init", copy.parent / "unborn")
    assert not ingest(base, [str(copy.parent)]).warnings
    assert commits()[0] == "2026-03-01 user3: Raise kumquat" and subjects(base, "pay.md") == []

    git(copy, "fetch", "--unshallow")
    sync(base)
    assert subjects(base, "salaries.md") == ["Raise kumquat", "Start"]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert shutil.which("git") is None and not sync(base).problems and commits() == []


def test_a_forgotten_folder_or_commit_leaves_the_history(base, clone, tmp_path):
    ingest(base, [str(clone)])
    forget(base, indexed_hits(commits=True)[-1].document.uri)
    forget(base, str(clone / "hr"), purge=True)
    assert files_holding(tmp_path / "home", "kumquat") == files_holding(tmp_path / "home", "salaries") == []

    sync(base)
    assert subjects(base, "shop") == ["Retry payments", "Start"] and "salaries" not in str(commits())
    ingest(base, [str(clone / "hr")])
    assert subjects(base, "salaries.md") == ["Raise kumquat", "Start"]


@pytest.mark.team
def test_a_token_for_a_folder_reads_only_the_commits_that_stay_within_it(base, gitlab, clone):
    gitlab.add("pay/shop", clone)
    ingest(base, ["gitlab://pay"])
    allowed = ("gitlab://pay/shop/api",)

    for path in ("api", "shop", "", "gitlab://pay"):
        assert subjects(base, path, allowed=allowed) == ["Drop the old one", "Retry payments"]
    for path in ("salaries.md", "gitlab://pay/shop/hr", git(clone, "rev-parse", "HEAD~")):
        with pytest.raises(UsageError, match="There is no"):
            subjects(base, path, allowed=allowed)
    assert contacts(base, "pay.md", allowed=allowed) == [("user2", "author")]
    assert subjects(base, "pay.md", sources=allowed) == ["Retry payments", "Start"]


def test_a_projects_commits_have_its_rights_and_links_and_leave_with_it(base, gitlab, clone, monkeypatch):
    monkeypatch.setenv("ISTOK_HISTORY_COMMITS", "3")
    gitlab.add("pay/shop", clone)
    ingest(base, ["gitlab://pay"])
    head = gitlab.push("pay/shop", {"api/pay.md": "one"}, "Revert")
    assert sync(base).commits == 1 and len(commits()) == 3
    gitlab.rename("pay/shop", "pay/store")
    assert sync(base).commits == 0

    document = indexed_hits(commits=True)[-1].document
    assert document.uri == f"gitlab://pay/store/-/commit/{head}"
    assert document.url == f"{gitlab.url}/pay/store/-/commit/{head}"
    assert (document.project_id, document.feature) == (gitlab.projects["pay/store"]["id"], "repository")
    gitlab.fail("/pay/store.git", 503, times=4)
    assert sync(base).failed == 1 and len(commits()) == 3
    gitlab.delete("pay/store")
    sync(base)
    assert commits() == []


def test_a_large_commit_is_found_by_any_of_its_paths(base, tmp_path):
    commit(tmp_path / "work", {f"notes/number-{number:03}.md": "x" for number in range(150)}, "Import")
    ingest(base, [str(tmp_path / "work")])
    with viewing(base, Scope()) as view:
        [hit] = history(view, "number-149.md").hits
    assert "user1: Import\n" in hit.chunk.text and "number-149.md" in hit.chunk.text
    assert hit.document_chunks == len(commits()) > 1 and max(map(len, commits())) <= 1500


def test_owners_come_before_authors(base, clone):
    commit(clone, {"api/pay.md": "bumped"}, "Bump", "dependabot[bot]")
    ingest(base, [str(clone)])
    assert contacts(base, "pay.md") == [("user2", "author"), ("user1", "author")]

    rules = "* @all\n/api/ @pay/team # money\nhr/\n\n[Two words][2] @writers\npay.md\n"
    commit(clone, {"docs/CODEOWNERS": rules, "docs/api/a.md": "one"})
    sync(base)
    assert contacts(base, "pay.md") == [("@pay/team", "owner"), ("@writers", "owner")]
    assert contacts(base, "docs/api/a.md") == [("@all", "owner")]
    assert contacts(base, "salaries.md")[0] == ("user3", "author")
    assert contacts(base, "pay.md", allowed=(uris.file_uri(clone / "api"),)) == [("user2", "author")]


def test_a_question_finds_the_commit_that_it_is_about_within_its_scope(clone):
    base = open_base()
    ingest(base, [str(clone)])
    files = [hit for hit in indexed_hits() if hit.document.name == "pay.md"]

    def found(question, **scope):
        weights = dict.fromkeys(terms(question), 1.0)
        return [hit.chunk.heading for hit in find_commits(base, question, weights, files, Scope(**scope))]

    assert found("Who added payment retries?") == ["Retry payments"]
    assert found("Who last changed pay.md?") == ["Retry payments", "Start"]
    # Also when no search has found the file.
    files = []
    assert found("Who last changed pay.md?") == ["Retry payments", "Start"], (
        "even if no search finds the file"
    )
    assert found("Who raised kumquat?") == ["Raise kumquat"]
    assert found("Who raised kumquat?", allowed=(uris.file_uri(clone / "api"),)) == []
