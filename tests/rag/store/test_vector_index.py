import shutil
import subprocess
import sys

import pytest

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest
from istok.rag.ingest.upkeep import reindex
from istok.rag.retrieval.evidence import find_passages
from istok.rag.store.database import read_base_id
from istok.rag.store.index import vectors

FILES = {
    "backups.md": "Backups are kept for thirty days.",
    "holidays.md": "Every employee gets four weeks of holiday a year.",
}
# It shares no word with the files, so only vectors can find its answer.
BY_MEANING = "Сколько дней хранятся резервные копии?"


def found(question=BY_MEANING):
    evidence = find_passages(open_base(), question)
    return [hit.document.name for hit in evidence.hits[:1]], " ".join(map(str, evidence.warnings))


def in_chroma():
    base = open_base()
    with (
        base.database.reading() as connection,
        base.chroma.collection(read_base_id(connection)) as collection,
    ):
        return collection.count()


@pytest.fixture
def folder(write_files):
    folder = write_files(FILES)
    assert ingest(open_base(), [str(folder)]).chunks_embedded == 2
    return folder


@pytest.mark.team
def test_only_new_text_is_embedded_and_what_is_gone_leaves_chroma(folder):
    (folder / "backups.md").rename(folder / "copies.md")
    (folder / "holidays.md").unlink()
    assert ingest(open_base(), [str(folder)]).chunks_embedded == 0
    assert in_chroma() == 1
    assert found() == (["copies.md"], "")


@pytest.mark.team
def test_an_ingest_in_another_process_is_seen_at_once(folder):
    assert found() == (["backups.md"], "")
    (folder / "parking.md").write_text("Guests leave their cars in the underground garage.")
    subprocess.run(
        [sys.executable, "-m", "istok.cli.main", "ingest", folder], check=True, capture_output=True
    )
    assert found("Где гости оставляют машины?") == (["parking.md"], "")


def test_interrupted_embedding_resumes_and_keywords_work_meanwhile(write_files, monkeypatch):
    folder, saved = write_files(FILES), []

    def save_one_batch(*arguments, save=vectors.upsert):
        if saved:
            raise KeyboardInterrupt
        saved.append(save(*arguments))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vectors, "_EMBED_BATCH", 1)
        patch.setattr(vectors, "upsert", save_one_batch)
        ingest(open_base(), [str(folder)])
    names, warning = found("weeks of holiday")
    assert names == ["holidays.md"]
    assert "istok sync" in warning
    assert ingest(open_base(), [str(folder)]).chunks_embedded == 1
    assert found() == (["backups.md"], "")


def delete(chroma):
    shutil.rmtree(chroma)


def overwrite_database(chroma):
    (chroma / "chroma.sqlite3").write_bytes(b"\xff" * 9000)


def overwrite_index(chroma):
    for path in chroma.glob("*/*"):
        path.write_bytes(b"\xff" * path.stat().st_size)


def die_while_writing(chroma):
    (chroma / "generation").write_text("unfinished")


@pytest.mark.parametrize("damage", [delete, overwrite_database, overwrite_index, die_while_writing])
def test_a_search_rebuilds_a_damaged_chroma_folder_from_sql(folder, tmp_path, damage):
    close_bases()
    damage(tmp_path / "home" / "chroma")
    assert found() == (["backups.md"], "")
    assert in_chroma() == 2


@pytest.mark.team
def test_an_ingest_refills_a_lost_collection_without_embedding(folder):
    base = open_base()
    with base.database.reading() as connection:
        base.chroma.drop(read_base_id(connection))
    assert ingest(base, [str(folder)]).chunks_embedded == 0
    assert in_chroma() == 2


@pytest.mark.team
def test_a_change_of_embedder_is_explained_and_reindex_mends_it(folder, monkeypatch):
    monkeypatch.setenv("ISTOK_EMBEDDER", "intfloat/e5-small-v2")
    names, warning = found("How long are backups kept?")
    assert names == ["backups.md"]
    assert "istok reindex" in warning
    assert reindex(open_base()).chunks_embedded == 2
    assert found("How long are backups kept?") == (["backups.md"], "")
    assert reindex(open_base()).chunks_embedded == 0
