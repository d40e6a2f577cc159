import shutil

import pytest

from istok.rag import uris
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from tests.support.indexed import counts, indexed_hits, indexed_texts


@pytest.mark.parametrize("order", [("kb", "kb/sub"), ("kb/sub", "kb"), ("kb/sub/b.md", "kb")])
def test_a_folder_takes_over_the_sources_inside_it(base, write_files, order):
    folder = write_files({"a.md": "one", "sub/b.md": "two"})
    assert sum(ingest(base, [location]).added for location in order) == 2
    before = indexed_hits()

    assert counts(sync(base)) == {"unchanged": 2}
    assert [hit.chunk_id for hit in indexed_hits()] == [hit.chunk_id for hit in before]
    assert [source.uri for source in status(base).sources] == [uris.file_uri(folder)]


def test_a_deleted_inner_source_leaves_with_the_outer_sync(base, write_files):
    folder = write_files({"a.md": "one", "sub/b.md": "two"})
    assert counts(ingest(base, ["kb/sub", "kb"])) == {"added": 2}
    ingest(base, ["kb/sub"])
    shutil.rmtree(folder / "sub")
    assert counts(sync(base)) == {"unchanged": 1, "removed": 1}


@pytest.mark.parametrize("rule", ["data/", "data/*"])
def test_an_ignored_folder_that_was_named_stays_a_source(base, write_files, rule):
    folder = write_files({".gitignore": f"{rule}\n.gitignore", "a.md": "one", "data/b.md": "two"})
    ingest(base, ["kb/data"])
    ingest(base, ["kb"])
    assert sync(base).removed == 0
    write_files({"data/b.md": "three"})

    assert ingest(base, ["kb"]).updated == 1
    assert indexed_texts(uris.file_uri(folder)) == {"a.md": "one", "data/b.md": "three"}


def test_a_neighbour_with_a_longer_name_is_another_source(base, write_files):
    write_files({"a.md": "one"}, "kb")
    write_files({"a.md": "two"}, "kb2")
    ingest(base, ["kb2"])
    assert counts(ingest(base, ["kb"])) == {"added": 1}
    assert sorted(indexed_texts().values()) == ["one", "two"]
