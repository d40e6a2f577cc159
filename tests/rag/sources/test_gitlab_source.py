import logging
import os
import random
import subprocess
import time
from base64 import b64encode

import pytest

from istok.config.errors import SettingsError, UsageError
from istok.rag import uris
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.store.access.callers import Tokens
from tests.support.gitlab_server import TOKEN, commit, git
from tests.support.indexed import counts, files_holding, indexed_hits, indexed_texts
from tests.support.loopback import LoopbackServer


def links():
    return {hit.document.uri: hit.document.url for hit in indexed_hits()}


def add_empty_projects(gitlab, count):
    for number in range(count):
        gitlab.add(f"pay/team{number % 7}/sub{number % 3}/empty{number}", None, empty_repo=True)


def test_a_project_is_cited_with_permalinks_whatever_its_files_are_called(base, gitlab):
    odd = os.fsdecode("отчёт.txt".encode("cp1251"))
    head = gitlab.push("pay/billing", {"api.py": "x = 1", "доки/100% a+b #1.md": "текст", odd: "old name"})

    assert counts(ingest(base, ["gitlab://pay/billing.git/"])) == {"added": 3}

    blob = f"{gitlab.url}/pay/billing/-/blob/{head}"
    assert links() == {
        "gitlab://pay/billing/api.py": f"{blob}/api.py",
        "gitlab://pay/billing/доки/100%25%20a+b%20%231.md": (
            f"{blob}/%D0%B4%D0%BE%D0%BA%D0%B8/100%25%20a%2Bb%20%231.md"
        ),
        "gitlab://pay/billing/%EE%F2%F7%B8%F2.txt": f"{blob}/%EE%F2%F7%B8%F2.txt",
    }
    hit = next(hit for hit in indexed_hits() if hit.document.path == "api.py")
    assert (hit.uri_at(), hit.document.project, hit.document.commit) == (
        "gitlab://pay/billing/api.py#L1",
        "pay/billing",
        head,
    )


def test_250_projects_in_nested_groups_arrive_through_a_429_and_a_500(base, gitlab, tmp_path):
    commit(tmp_path / "same", {"README.md": "hello"})
    names = [f"pay/team{number % 7}/sub{number % 3}/repo{number}" for number in range(250)]
    # A fetch costs several processes, so only every tenth project has files.
    filled = names[9::10]
    for name in names:
        gitlab.add(name, tmp_path / "same", empty_repo=name not in filled)
    gitlab.add("payroll/other", tmp_path / "same")
    gitlab.shared_into["pay"] = ["payroll/other"]
    gitlab.fail("&page=2", 429, times=1, headers={"Retry-After": "0"})
    gitlab.fail("&page=3", 500, times=1)

    assert counts(ingest(base, ["gitlab://pay"])) == {"added": 25, "skipped": 225}
    assert set(indexed_texts("gitlab://")) == {f"{name}/README.md" for name in filled}
    assert not any(fault.times for fault in gitlab.faults)


def test_a_429_is_waited_out_for_as_long_as_it_asks(base, gitlab, monkeypatch):
    gitlab.push("pay/a", {"a.md": "one"})
    gitlab.fail("/api/", 429, times=5, headers={"Retry-After": "37"})
    gitlab.fail("/info/refs", 429, times=1)
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(
        time, "sleep", lambda seconds: pauses.append(seconds) if seconds > 5 else sleep(seconds)
    )

    assert counts(ingest(base, ["gitlab://pay"])) == {"added": 1}
    assert pauses == [37] * 5


@pytest.mark.parametrize("code", [500, 404])
def test_a_listing_that_breaks_off_deletes_nothing(base, gitlab, code):
    add_empty_projects(gitlab, 150)
    gitlab.push("pay/last", {"a.md": "one"})
    ingest(base, ["gitlab://pay"])
    gitlab.fail("&page=2", code)

    report = sync(base)

    assert counts(report) == {"failed": 1}
    assert report.problems[0].uri == "gitlab://pay" and str(code) in report.problems[0].reason
    assert indexed_texts() == {"gitlab://pay/last/a.md": "one"}
    assert str(code) in status(base).sources[0].error


def test_a_project_that_cannot_be_fetched_keeps_its_files_while_others_sync(base, gitlab):
    gitlab.push("pay/a", {"a.md": "one"})
    gitlab.push("pay/b", {"b.md": "two"})
    ingest(base, ["gitlab://pay"])
    gitlab.push("pay/b", {"b.md": "three"})
    gitlab.fail("/pay/a.git", 503)

    report = sync(base)

    assert counts(report) == {"updated": 1, "failed": 1}
    assert report.problems[0].uri == "gitlab://pay/a" and "503" in report.problems[0].reason
    assert indexed_texts("gitlab://pay") == {"a/a.md": "one", "b/b.md": "three"}


def test_a_sync_fetches_only_what_changed(base, gitlab):
    bulk = random.Random(1).randbytes(300_000)
    gitlab.push("pay/a", {"blob.dat": bulk, "keep.md": "same", "edit.md": "old", "gone.md": "bye"})
    ingest(base, ["gitlab://pay/a"])
    assert gitlab.git_bytes_sent > len(bulk)
    gitlab.git_bytes_sent = 0
    head = gitlab.push("pay/a", {"edit.md": "new", "gone.md": None, "new.md": "hi"})

    assert counts(sync(base)) == {"added": 1, "updated": 1, "unchanged": 1, "removed": 1, "skipped": 1}
    assert gitlab.git_bytes_sent < 10_000
    assert indexed_texts("gitlab://pay/a") == {"keep.md": "same", "edit.md": "new", "new.md": "hi"}
    assert all(head in url for url in links().values())


def test_a_forced_push_and_a_damaged_mirror_are_survived(base, gitlab, tmp_path):
    gitlab.push("pay/a", {"a.md": "one"})
    gitlab.push("pay/a", {"a.md": "two"})
    ingest(base, ["gitlab://pay/a"])
    git(gitlab.repositories["pay/a"], "reset", "--hard", "HEAD~")
    assert counts(sync(base)) == {"updated": 1}

    [mirror] = (tmp_path / "home" / "gitlab").iterdir()
    (mirror / "shallow.lock").touch()
    gitlab.push("pay/a", {"a.md": "three"})
    assert counts(sync(base)) == {"updated": 1}

    for pack in mirror.glob("objects/pack/*.pack"):
        pack.unlink()
    gitlab.push("pay/a", {"b.md": "four"})
    assert counts(sync(base)) == {"added": 1, "unchanged": 1}


def test_an_oversized_file_is_not_fetched_until_the_limit_is_raised(base, gitlab, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_FILE_MB", "0.1")
    gitlab.push("pay/a", {"big.txt": random.Random(1).randbytes(60_000).hex(" "), "a.md": "one"})

    report = ingest(base, ["gitlab://pay/a"])

    assert counts(report) == {"added": 1, "failed": 1}
    assert "ISTOK_MAX_FILE_MB" in report.problems[0].reason
    assert gitlab.git_bytes_sent < 10_000
    monkeypatch.delenv("ISTOK_MAX_FILE_MB")
    assert counts(sync(base)) == {"added": 1, "unchanged": 1}


def test_what_is_no_text_of_the_project_is_skipped_by_reason(base, gitlab, tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    files = {"a.md": "one", "manual.pdf": pointer, ".env": "A=1", "web/node_modules/x/node_modules/y.js": "y"}
    gitlab.push("pay/a", files | {"py/pyvenv.cfg": "home = /usr", "py/lib/x.py": "x = 1"})
    (gitlab.repositories["pay/a"] / "passwords").symlink_to("../outside")
    commit(gitlab.repositories["pay/a"] / "library", {"b.md": "two"})
    gitlab.push("pay/a", {})
    gitlab.add("pay/flagged-empty", None, empty_repo=True, default_branch=None)
    git(tmp_path, "init", "unborn")
    gitlab.add("pay/unborn", tmp_path / "unborn")

    report = ingest(base, ["gitlab://pay"])

    assert not report.problems
    assert indexed_texts() == {"gitlab://pay/a/a.md": "one"}
    assert report.skipped_by_reason == {
        "Git LFS pointer": 1,
        "env file": 1,
        "dependencies": 2,
        "link": 1,
        "submodule": 1,
        "empty repository": 2,
    }


def test_a_ref_is_a_branch_a_tag_or_a_commit_and_is_remembered(base, gitlab):
    first = gitlab.push("pay/a", {"a.md": "first"})
    repository = gitlab.repositories["pay/a"]
    gitlab.push("pay/a", {"a.md": "tagged"})
    git(repository, "tag", "--annotate", "--message=release", "v1")
    gitlab.push("pay/a", {"a.md": "main"})
    git(repository, "switch", "--create", "релиз/2")
    gitlab.push("pay/a", {"a.md": "branch"})

    for ref, text in ((None, "main"), ("v1", "tagged"), (first, "first"), ("релиз/2", "branch")):
        assert not ingest(base, ["gitlab://pay/a"], ref=ref).problems
        assert indexed_texts("gitlab://pay/a") == {"a.md": text}
    gitlab.push("pay/a", {"a.md": "branch moved"})
    sync(base)
    assert indexed_texts("gitlab://pay/a") == {"a.md": "branch moved"}

    report = ingest(base, ["gitlab://pay/a"], ref="typo")
    assert "no branch, tag or commit named typo" in report.problems[0].reason
    assert counts(sync(base)) == {"unchanged": 1}


def test_a_project_on_its_own_ref_is_left_to_it_by_its_group(base, gitlab):
    gitlab.push("pay/a", {"a.md": "main"})
    git(gitlab.repositories["pay/a"], "switch", "--create", "next")
    gitlab.push("pay/a", {"a.md": "next"})
    gitlab.push("pay/b", {"b.md": "main"})

    assert ingest(base, ["gitlab://pay"], ref="next").skipped_by_reason == {"no such ref": 1}
    ingest(base, ["gitlab://pay"])
    ingest(base, ["gitlab://pay/a"], ref="next")

    assert counts(sync(base)) == {"unchanged": 2}
    assert indexed_texts("gitlab://pay") == {"a/a.md": "next", "b/b.md": "main"}


def test_a_subgroup_and_a_users_namespace_are_sources(base, gitlab):
    for name in ("pay/core/a", "pay/b", "user1/notes"):
        gitlab.push(name, {"a.md": name})
    ingest(base, ["gitlab://pay/core", "gitlab://user1"])
    assert set(indexed_texts().values()) == {"pay/core/a", "user1/notes"}


def test_a_project_that_a_list_misses_or_that_needs_the_token_stays(base, gitlab, monkeypatch):
    for name in ("pay/open", "pay/closed"):
        gitlab.push(name, {"a.md": name})
    gitlab.public.add("pay/open")
    ingest(base, ["gitlab://pay"])

    gitlab.missed = {"pay/closed", "pay/open"}
    assert counts(sync(base)) == {"unchanged": 2}
    gitlab.missed = set()
    monkeypatch.delenv("GITLAB_TOKEN")
    assert counts(sync(base)) == {"unchanged": 1, "failed": 1}
    gitlab.fail("/api/", 404, body=b"<html>No such site</html>")
    assert "GITLAB_URL" in sync(base).problems[0].reason
    assert len(indexed_hits()) == 2


@pytest.mark.parametrize(
    ("source", "others", "token"),
    [("pay", ["pay/b"], TOKEN), ("pay", [], TOKEN), ("pay/a", [], TOKEN), ("pay", [], "")],
)
def test_a_project_that_is_gone_leaves_the_base(base, gitlab, tmp_path, monkeypatch, source, others, token):
    monkeypatch.setenv("GITLAB_TOKEN", token)
    for name in ("pay/a", *others):
        gitlab.push(name, {"a.md": name})
        gitlab.public.add(name)
    ingest(base, [f"gitlab://{source}"])
    gitlab.delete("pay/a")

    report = sync(base)

    assert (report.removed, report.skipped_by_reason, report.problems) == (1, {"gone from GitLab": 1}, [])
    assert list(indexed_texts().values()) == others
    assert not token or len(list((tmp_path / "home" / "gitlab").iterdir())) == len(others)


def test_a_large_project_that_is_gone_waits_for_confirmation(base, gitlab):
    gitlab.push("pay/a", MANY)
    gitlab.push("pay/b", {"b.md": "two"})
    ingest(base, ["gitlab://pay"])
    gitlab.delete("pay/a")

    report = sync(base)

    assert report.held_back == 21 and "--confirm-deletion gitlab://pay/a" in report.problems[0].reason
    assert sync(base, ["gitlab://pay/a"]).removed == 21
    assert indexed_texts() == {"gitlab://pay/b/b.md": "two"}


def test_a_folder_typed_as_a_source_is_not_taken_for_a_project_that_is_gone(base, gitlab):
    gitlab.push("pay/a", {"docs/a.md": "one"})
    ingest(base, ["gitlab://pay/a"])
    assert counts(ingest(base, ["gitlab://pay/a/docs"])) == {"failed": 1}
    assert len(indexed_hits()) == 1


def test_the_web_address_of_a_project_is_read_as_that_project(base, gitlab):
    gitlab.push("pay/a", {"a.md": "one"})
    assert ingest(base, [f"{gitlab.url}/pay/a.git"]).sources == ["gitlab://pay/a"]
    assert indexed_hits()[0].document.project_id == gitlab.projects["pay/a"]["id"]


def test_a_partial_listing_deletes_nothing_until_the_failing_part_is_forgotten(base, gitlab):
    gitlab.push("pay/a", {"a.md": "one", "gone.md": "two"})
    ingest(base, ["gitlab://pay"])
    gitlab.push("pay/a", {"gone.md": None})
    gitlab.push("pay/never-read", {"b.md": "three"})
    gitlab.fail("/pay/never-read.git", 503)

    report = sync(base)

    assert counts(report) == {"unchanged": 1, "failed": 1} and "stay in search (1)" in report.warnings[0]
    assert set(indexed_texts("gitlab://pay/a")) == {"a.md", "gone.md"}
    with pytest.raises(UsageError, match="holds nothing"):
        forget(base, "gitlab://pay/a/a.md#L1", purge=True)
    forgotten = forget(base, "gitlab://pay/never-read")
    assert forgotten.left_out_of == "gitlab://pay" and "held nothing" in forgotten.warnings[0]
    assert status(base).left_out == ["gitlab://pay/never-read"]
    assert counts(sync(base)) == {"unchanged": 1, "removed": 1}


def test_the_token_is_in_no_uri_log_argument_or_file(base, gitlab, tmp_path, monkeypatch, caplog, capfd):
    gitlab.push("pay/a", {"a.md": "one"})
    gitlab.push("pay/b", {"b.md": "two"})
    gitlab.fail("/pay/b.git", 500)
    monkeypatch.setenv("GITLAB_URL", gitlab.url.replace("://", f"://oauth2:{TOKEN}@"))
    monkeypatch.setenv("GIT_TRACE_CURL", str(tmp_path / "home" / "trace"))
    monkeypatch.setenv("GIT_TRACE_REDACT", "0")
    caplog.set_level(logging.DEBUG)
    commands, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, **rest: commands.append(command) or popen(command, **rest)
    )

    report = ingest(base, ["gitlab://pay"])

    assert counts(report) == {"added": 1, "failed": 1}
    assert any("fetch" in command for command in commands)
    targets = [request.target for request in gitlab.requests]
    seen = f"{commands} {caplog.text} {capfd.readouterr()} {report} {indexed_hits()} {targets}"
    for secret in (TOKEN, b64encode(f"oauth2:{TOKEN}".encode()).decode()):
        assert secret not in seen
        assert files_holding(tmp_path / "home", secret) == []


def test_no_link_or_redirect_leads_to_another_server(base, gitlab):
    add_empty_projects(gitlab, 120)
    gitlab.push("pay/a", {"a.md": "one"})
    with LoopbackServer().running() as other:
        gitlab.advertised = other.origin
        assert ingest(base, ["gitlab://pay"]).added == 1

        gitlab.fail(
            "/info/refs", 302, headers={"Location": f"{other.origin}/a.git/info/refs?service=git-upload-pack"}
        )
        assert "302" in sync(base).problems[0].reason
        gitlab.fail("/api/", 301, headers={"Location": f"{other.origin}/api"})
        assert "GITLAB_URL" in sync(base).problems[0].reason

        assert other.requests == []
    assert len(indexed_texts()) == 1


@pytest.mark.parametrize(
    ("uri", "token", "cause"),
    [
        ("gitlab://nobody", TOKEN, "no project, group or user nobody"),
        ("gitlab://pay/a/docs", TOKEN, "no project, group or user pay/a/docs"),
        ("gitlab://pay/a", "", "GITLAB_TOKEN is not set"),
        ("gitlab://pay", "", "GITLAB_TOKEN is not set"),
        ("gitlab://pay", "expired-token", "GITLAB_TOKEN"),
        ("gitlab://PAY", TOKEN, "calls it gitlab://pay:"),
        ("gitlab://Pay/A", TOKEN, "calls it gitlab://pay/a:"),
    ],
)
def test_a_source_that_cannot_be_listed_is_explained_and_not_remembered(
    base, gitlab, monkeypatch, uri, token, cause
):
    gitlab.add("pay/a", None)
    monkeypatch.setenv("GITLAB_TOKEN", token)
    [problem] = ingest(base, [uri]).problems
    assert problem.uri == uri and cause in problem.reason
    assert status(base).sources == []


def test_a_login_page_is_not_taken_for_an_empty_group(base, gitlab):
    gitlab.fail("/api/", 200, body=b"<html>Sign in</html>")
    assert "GITLAB_URL" in ingest(base, ["gitlab://pay"]).problems[0].reason


def test_there_is_no_default_host(base):
    with pytest.raises(SettingsError, match="GITLAB_URL"):
        ingest(base, ["gitlab://pay"])


@pytest.mark.parametrize("ref", ["", "--upload-pack=x", "a:b", "a b", "+main", "refs/*"])
def test_a_ref_that_git_would_misread_is_refused(base, ref):
    with pytest.raises(UsageError, match="--ref"):
        ingest(base, ["gitlab://pay/a"], ref=ref)


def test_a_forgotten_project_loses_its_mirror_and_stays_out_of_its_group(base, gitlab, tmp_path):
    gitlab.push("pay/a", {"a.md": "one"})
    gitlab.push("pay/ab", {"b.md": "two"})
    ingest(base, ["gitlab://pay"])

    forget(base, "gitlab://pay/a", purge=True)

    assert counts(sync(base)) == {"unchanged": 1}
    assert len(list((tmp_path / "home" / "gitlab").iterdir())) == 1
    forget(base, "gitlab://pay")
    assert list((tmp_path / "home" / "gitlab").iterdir()) == []


def test_a_clone_has_permalinks_only_for_files_that_match_head(base, gitlab, tmp_path):
    clone = tmp_path / "clone"
    head = commit(clone, {"same.md": "one", "моя правка.md": "two"})
    (clone / "моя правка.md").write_text("edited")
    (clone / "new.md").write_text("untracked")

    ingest(base, [str(clone)], alias="gitlab://pay/a")

    assert links() == {
        "gitlab://pay/a/same.md": f"{gitlab.url}/pay/a/-/blob/{head}/same.md",
        "gitlab://pay/a/моя%20правка.md": None,
        "gitlab://pay/a/new.md": None,
    }
    head = commit(clone, {})
    assert counts(sync(base)) == {"unchanged": 3, "skipped": 1}
    assert all(head in url for url in links().values())
    assert gitlab.requests == []


def test_a_clone_is_indexed_under_one_name_at_a_time(base, write_files):
    work = write_files({"notes.md": "notes", "clone/a.md": "one"})
    notes = uris.file_uri(work / "notes.md")
    ingest(base, [str(work)])

    for alias in ("gitlab://pay/a", "gitlab://pay/renamed"):
        ingest(base, [str(work / "clone")], alias=alias)
        assert counts(sync(base)) == {"unchanged": 2}
        assert links() == {notes: None, f"{alias}/a.md": None}

    assert forget(base, str(work / "clone")).removed == 1
    sync(base)
    assert links() == {notes: None}


MANY = {f"docs/{number}.md": f"note {number}" for number in range(21)}


@pytest.mark.parametrize(
    ("source", "old", "new", "project"),
    [
        ("pay", "pay/a", "pay/b", "pay/b"),
        ("pay/a", "pay/a", "shop/b", "shop/b"),
        ("pay", "pay", "company/money", "company/money/a"),
    ],
)
def test_a_rename_is_followed_with_tokens_and_forgotten_parts(base, gitlab, source, old, new, project):
    gitlab.push("pay/a", {"a.md": "one", "hr/b.md": "two"})
    ingest(base, [f"gitlab://{source}"])
    forget(base, "gitlab://pay/a/hr")
    token = Tokens(base.database).create("user1", ["gitlab://pay/a"])
    [before] = indexed_hits()
    gitlab.rename(old, new)

    with LoopbackServer().running() as other:
        gitlab.advertised = other.origin
        report = sync(base)
        assert other.requests == []

    assert counts(report) == {"unchanged": 1} and f"now cited as gitlab://{new}." in report.warnings[0]
    [hit] = indexed_hits()
    assert (hit.chunk_id, hit.document.uri) == (before.chunk_id, f"gitlab://{project}/a.md")
    assert hit.document.project == project and hit.document.url.startswith(f"{gitlab.url}/{project}/-/")
    assert Tokens(base.database).caller(token).allowed == (f"gitlab://{project}",)
    assert [one.uri for one in status(base).sources] == report.sources


def test_a_forgotten_project_stays_out_under_a_new_name(base, gitlab):
    gitlab.push("pay/a", {"a.md": "one"})
    gitlab.add("pay/empty", None, empty_repo=True)
    ingest(base, ["gitlab://pay"])
    forget(base, "gitlab://pay/a")
    gitlab.rename("pay/a", "pay/b")
    assert counts(sync(base)) == {"skipped": 1} and status(base).left_out == ["gitlab://pay/b"]


@pytest.mark.parametrize(
    ("source", "new"),
    [("pay", "pay/a-deletion_scheduled-7"), ("pay/a", "pay/a-deletion_scheduled-7"), ("pay", None)],
)
def test_a_project_that_awaits_deletion_leaves_the_base(base, gitlab, tmp_path, source, new):
    gitlab.push("pay/a", MANY)
    ingest(base, [f"gitlab://{source}"])
    if new:
        gitlab.rename("pay/a", new)
    gitlab.projects[new or "pay/a"]["marked_for_deletion_on"] = "2026-01-01"

    report = sync(base)

    assert report.removed == 21 and report.skipped_by_reason == {"awaits deletion": 1} and not report.problems
    assert indexed_hits() == [] and list((tmp_path / "home" / "gitlab").iterdir()) == []


def test_a_commit_may_delete_a_folder_but_not_most_of_a_project(base, gitlab):
    code = {f"src/{number}.txt": f"text {number}" for number in range(22)}
    gitlab.push("pay/a", MANY | code)
    ingest(base, ["gitlab://pay"])
    gitlab.push("pay/a", dict.fromkeys(MANY))
    assert counts(sync(base)) == {"unchanged": 22, "removed": 21}
    gitlab.push("pay/a", dict.fromkeys(code))
    assert [problem.uri for problem in sync(base).problems] == ["gitlab://pay/a"]
    assert len(indexed_hits()) == 22
