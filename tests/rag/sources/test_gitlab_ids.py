import pytest

from istok.rag.formats.isolation import IsolatedReader
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from istok.rag.store.access.callers import Tokens
from istok.rag.store.rows import HIT_ROWS
from istok.rag.store.tables import documents
from tests.rag.sources.test_forgetting import chat_citing
from tests.support.gitlab_server import git
from tests.support.indexed import counts, indexed_hits, indexed_texts


def owners(base):
    """The project id of every file's stored text, in search or kept for a chat."""
    with base.database.reading() as connection:
        return {row.text: row.project_id for row in connection.execute(HIT_ROWS) if row.kind != "commit"}


def test_the_next_sync_of_an_old_base_fills_in_the_ids_and_reads_nothing(base, gitlab, monkeypatch):
    gitlab.push("pay/a", {"a.md": "one"})
    ingest(base, ["gitlab://pay"])
    with base.database.writing() as connection:
        connection.execute(documents.update().values(project_id=None, feature=None))
    monkeypatch.setattr(IsolatedReader, "read", None)

    assert counts(sync(base)) == {"unchanged": 1}
    [hit] = indexed_hits()
    assert (hit.document.project_id, hit.document.feature) == (gitlab.projects["pay/a"]["id"], "repository")


@pytest.mark.parametrize("source", ["pay", "pay/a"])
def test_nothing_of_a_deleted_project_passes_to_the_next_one_at_its_path(base, gitlab, tmp_path, source):
    many = {f"{number}.md": f"note {number}" for number in range(21)}
    first = gitlab.push("pay/a", many | {"cited.md": "quoted", "later.md": "bygone", "big.md": "last good"})
    ingest(base, [f"gitlab://{source}"])
    chat, _ = chat_citing(base, "quoted"), chat_citing(base, "bygone")
    old = gitlab.projects["pay/a"]["id"]
    gitlab.delete("pay/a")
    gitlab.push("pay/a", {"cited.md": "fresh", "big.md": "x" * 2000})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ISTOK_MAX_FILE_MB", "0.001")
        assert sync(base).removed == 24
    gitlab.push("pay/a", {"later.md": "again", "big.md": None})
    sync(base)

    new = gitlab.projects["pay/a"]["id"]
    assert owners(base) == {"quoted": old, "bygone": old, "fresh": new, "again": new}
    [mirror] = (tmp_path / "home" / "gitlab").iterdir()
    assert first not in git(mirror, "cat-file", "--batch-check", "--batch-all-objects")
    forget(base, "gitlab://pay/a/cited.md", purge=True)
    assert "quoted" not in chat() and "quoted" not in owners(base)


@pytest.mark.parametrize(
    ("sources", "renames", "expected"),
    [
        (["pay"], "a>c b>a c>b", {"a": "b", "b": "a"}),
        (["pay"], "b>c a>b", {"b": "a", "c": "b"}),
        (["pay/a", "pay/b"], "b>c a>b", {"b": "a", "c": "b"}),
    ],
)
def test_projects_that_take_each_others_names_are_told_apart(base, gitlab, sources, renames, expected):
    for name in "ab":
        gitlab.push(f"pay/{name}", {"README.md": name})
    ingest(base, [f"gitlab://{source}" for source in sources])
    token = Tokens(base.database).create("user1", ["gitlab://pay/a"])
    before = owners(base)
    for step in renames.split():
        gitlab.rename(*(f"pay/{name}" for name in step.split(">")))

    assert counts(sync(base)) == {"unchanged": 2}
    assert indexed_texts("gitlab://pay") == {f"{name}/README.md": text for name, text in expected.items()}
    assert owners(base) == before
    assert Tokens(base.database).caller(token).allowed == ("gitlab://pay/b",)


def test_a_project_renamed_to_a_deleted_ones_path_inherits_nothing(base, gitlab):
    gitlab.push("pay/a", {"README.md": "kept"})
    gitlab.push("pay/b", {"README.md": "quoted", "other.md": "lost"})
    ingest(base, ["gitlab://pay"])
    chat_citing(base, "quoted")
    before = owners(base)
    gitlab.delete("pay/b")
    gitlab.rename("pay/a", "pay/b")

    assert not sync(base).problems
    assert indexed_texts() == {"gitlab://pay/b/README.md": "kept"}
    assert owners(base) == {text: before[text] for text in ("kept", "quoted")}
