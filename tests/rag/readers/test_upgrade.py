import docx
import pytest

from istok.rag.base import open_base
from istok.rag.ingest.sync import sync
from istok.rag.store.tables import chunks
from tests.support.office_files import saved
from tests.support.released import run_released


@pytest.mark.usefixtures("no_encoders")
def test_the_first_sync_reads_again_what_the_last_release_misread(write_files):
    document = docx.Document()
    paragraph = document.add_paragraph()
    paragraph.add_run("700").font.strike = True
    paragraph.add_run("900 a day")
    files = {"a.docx": saved(document), "b.html": "<p><s>30</s>15 minutes", "c.md": "10<sup>6</sup> cycles"}
    run_released("ingest", write_files(files))
    assert sync(open_base()).updated == 3
    with open_base().database.reading() as connection:
        texts = {row.text for row in connection.execute(chunks.select().where(chunks.c.current))}
    assert texts == {"900 a day", "15 minutes", "10^6 cycles"}
    assert sync(open_base()).unchanged == 3
