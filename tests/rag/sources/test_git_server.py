import logging
import shutil

import httpx
import pytest

from istok.config.errors import UsageError
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.sources.git import parse_address
from istok.rag.sources.locations import location_uri
from istok.rag.values import Document
from istok.rag.web_links import line_link
from tests.support.gitea import PASSWORD, running_gitea, ssh_key
from tests.support.gitlab_server import GitLabServer, commit, git
from tests.support.indexed import counts, files_holding, indexed_hits, indexed_texts


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    if not shutil.which("ssh"):
        pytest.skip("ssh is not installed")
    with running_gitea(tmp_path_factory.mktemp("server") / "gitea", ssh=True) as server:
        server.add_user("user1")
        yield server


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    """The user's own configuration of git."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return lambda key, value: git(tmp_path, "config", "--file", tmp_path / "gitconfig", key, value)


@pytest.fixture
def server(tmp_path):
    """Plain `git http-backend`, whose web pages have no known form."""
    with GitLabServer(tmp_path / "server").running() as running:
        running.public |= {"team/app", "team/other"}
        yield running


def with_password(url):
    return url.replace("://", f"://user1:{PASSWORD}@")


def push(gitea, name, folder, files):
    if not folder.exists():
        gitea.post("user1", "user/repos", name=name, private=True)
    head = commit(folder, files)
    git(folder, "push", with_password(f"{gitea.url}/user1/{name}.git"), "HEAD")
    return head


def test_a_private_repository_is_read_with_the_credential_helper(base, gitea, tmp_path, git_config, caplog):
    caplog.set_level(logging.DEBUG)
    address = f"{gitea.url}/user1/billing.git"
    push(gitea, "billing", tmp_path / "work", {"доки/a b.md": "# Title\n\nkumquat", "gone.md": "bye"})
    [problem] = ingest(base, [address]).problems
    assert "refused the fetch" in problem.reason and status(base).sources == []

    (tmp_path / "credentials").write_text(with_password(gitea.url) + "\n")
    git_config("credential.helper", f"store --file={tmp_path / 'credentials'}")
    assert counts(ingest(base, [address])) == {"added": 2}
    head = push(gitea, "billing", tmp_path / "work", {"gone.md": None})
    assert counts(sync(base)) == {"unchanged": 1, "removed": 1}

    [hit] = indexed_hits()
    assert hit.uri_at() == "repo://localhost/user1/billing/доки/a%20b.md#L1"
    link = line_link(hit.document, 1, 3)
    assert head in link and link.endswith("#L1-L3")
    with httpx.Client(base_url=gitea.url, trust_env=False) as browser:
        browser.post("/user/login", data={"user_name": "user1", "password": PASSWORD})
        page = browser.get(link).raise_for_status().text
        assert "gone.md" in browser.get(indexed_hits(commits=True)[-1].document.url).raise_for_status().text
    assert "kumquat" in page and 'id="L3"' in page
    assert PASSWORD not in caplog.text and files_holding(tmp_path / "home", PASSWORD) == []
    assert "no repository" in ingest(base, [f"{gitea.url}/user1/typo"]).problems[0].reason


def test_a_repository_is_read_over_ssh_and_nothing_is_asked(base, gitea, tmp_path, git_config):
    push(gitea, "keys", tmp_path / "work", {"a.md": "one"})
    key, hosts = ssh_key(tmp_path / "key"), tmp_path / "known_hosts"
    options = f"-o IdentitiesOnly=yes -o IdentityAgent=none -o UserKnownHostsFile={hosts}"
    git_config("core.sshCommand", f"ssh -F none -i {tmp_path / 'key'} {options}")
    address = f"{gitea.ssh_url}/user1/keys.git"

    assert "does not trust the server's key" in ingest(base, [address]).problems[0].reason
    hosts.write_text(gitea.known_host)
    assert "refused the fetch" in ingest(base, [address]).problems[0].reason
    gitea.post("user1", "user/keys", title="test", key=key)

    assert counts(ingest(base, [address])) == {"added": 1}
    assert indexed_texts() == {"repo://127.0.0.1/user1/keys/a.md": "one"}
    assert "a.md (added)" in indexed_hits(commits=True)[0].chunk.text


def test_a_ref_is_remembered_and_the_uri_names_the_source(base, server, tmp_path):
    server.push("team/app", {"a.md": "main"})
    git(server.repositories["team/app"], "switch", "--create", "next")
    server.push("team/app", {"a.md": "next", "hr/b.md": "private"})
    git(server.repositories["team/app"], "switch", "main")
    address, uri = f"{server.url}/team/app.git", "repo://127.0.0.1/gitlab/team/app"

    ingest(base, [address], ref="next")
    forget(base, f"{uri}/hr")
    assert counts(sync(base)) == {"unchanged": 1} and indexed_texts(uri) == {"a.md": "next"}
    assert indexed_hits()[0].document.url is None
    assert ingest(base, [f"{uri}/hr"]).added == 1
    assert "named typo" in ingest(base, [address], ref="typo").problems[0].reason
    assert not ingest(base, [uri]).problems and indexed_texts(uri) == {"a.md": "main"}

    assert forget(base, address).removed == 1
    assert list((tmp_path / "home" / "repo").iterdir()) == []
    assert "HTTPS or SSH address" in ingest(base, [uri]).problems[0].reason


def test_a_repository_that_refuses_keeps_its_files_and_stops_no_other(base, server):
    for name in ("team/app", "team/other"):
        server.push(name, {"a.md": name})
        ingest(base, [f"{server.url}/{name}.git"])
    server.public.remove("team/app")
    assert counts(sync(base)) == {"unchanged": 1, "failed": 1} and len(indexed_hits()) == 2


def test_a_token_before_the_host_is_not_stored(base, server, tmp_path):
    server.push("team/app", {"a.md": "one"})
    report = ingest(base, [f"{server.url}/team/app.git".replace("://", "://a-token-0123456789@")])
    assert report.added == 1 and files_holding(tmp_path / "home", "a-token-0123456789") == []


@pytest.mark.parametrize(
    "text",
    [
        "https://user1:hunter2@git.example/a/b.git",
        "https://user1:1/hunter2@git.example/a/b.git",
        "https://git.example/a/b.git?token=hunter2",
        "ssh://user1:hunter2@git.example/a/b.git",
        "user1:hunter2@git.example:a/b.git",
        "repo://user1:hunter2@git.example/a/b",
        "ssh://-oName=hunter2/a",
        "-oName@git.example:a",
        "git@-oName:a",
        "git@git.example:-a",
        "git@git.example::a",
        "git://git.example/a",
        "https://git.example/a/../b",
        "https://git.example/a%0Ab",
        "https://git.example",
    ],
)
def test_an_address_that_is_not_plain_is_refused_and_not_repeated(text):
    with pytest.raises(UsageError) as error:
        location_uri(text)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "link"),
    [
        ("git@github.com:a/b.git", "https://github.com/a/b/blob/c0ffee/x%20y.md?plain=1#L3-L5"),
        ("https://user1@Bitbucket.org/a/b/", "https://bitbucket.org/a/b/src/c0ffee/x%20y.md#lines-3:5"),
        ("ssh://git@gitlab.com:22/a/b.git", "https://gitlab.com/a/b/-/blob/c0ffee/x%20y.md#L3-5"),
    ],
)
def test_well_known_hosts_have_links_to_lines(text, link):
    address = parse_address(text)
    url = address.known_pages().file("c0ffee", "x y.md")
    assert address.uri == f"repo://{httpx.URL(link).host}/a/b"
    assert line_link(Document(address.uri, "x y.md", url=url, commit="c0ffee"), 3, 5) == link
