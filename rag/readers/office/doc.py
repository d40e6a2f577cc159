"""Word 97-2003 files, through LibreOffice or antiword, and PowerPoint 97-2003 files through LibreOffice."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import olefile
from lxml import etree

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import read_blocks
from istok.rag.readers.html import html_blocks
from istok.rag.readers.markup import parse_xml
from istok.rag.readers.office.embedded import Inserted
from istok.rag.readers.programs import find_libreoffice, run_program
from istok.rag.readers.reading import Reading, read_inner

# antiword writes DocBook, whose elements have their like in HTML.
_HTML_TAGS = {
    **{"chapter/title": "h1", **{f"sect{level}/title": f"h{level + 1}" for level in range(1, 6)}},
    **{"bookinfo": "template", "para": "div", "listitem": "li"},
    **{"informaltable": "table", "tgroup/*/row": "tr", "entry": "td"},
    **{"superscript": "sup", "subscript": "sub", "emphasis[@role='strikethrough']": "del"},
}


def read(kind: str, data: bytes, settings: Settings) -> Reading:
    with TemporaryDirectory(prefix="istok-") as scratch:
        source = Path(scratch, "file.xml" if kind == "xml-word" else f"file.{kind}")
        source.write_bytes(data)
        office, antiword = find_libreoffice(), shutil.which("antiword") if kind == "doc" else None
        target = "pptx" if kind == "ppt" else "docx"
        # LibreOffice goes first although it takes seconds: antiword loses links, text boxes and list numbers.
        if office:
            with suppress(*[ReadError] if antiword else ()):
                return _by_libreoffice(office, source, target, settings)
        if antiword:
            return _by_antiword(antiword, source, settings)
    if kind == "doc":
        raise ReadError("reading .doc needs a converter: install antiword or LibreOffice")
    raise ReadError(f"reading {source.suffix} needs LibreOffice: install it, or save the file as .{target}")


def _by_libreoffice(program: str, source: Path, target: str, settings: Settings) -> Reading:
    # With the user's own profile, an open LibreOffice window would take the job and ignore it.
    profile = f"-env:UserInstallation={source.with_name('profile').as_uri()}"
    options = ["--headless", "--convert-to", target, "--outdir", str(source.parent)]
    run_program([program, profile, *options, str(source)], settings.ISTOK_FILE_TIMEOUT)
    result = source.with_suffix(f".{target}")
    if not result.exists():
        raise ReadError(f"LibreOffice could not convert it: it is damaged, or is no {source.suffix} file")
    return read_inner(result.name, result.read_bytes(), settings)


def _by_antiword(program: str, source: Path, settings: Settings) -> Reading:
    try:
        docbook = run_program([program, "-x", "db", str(source)], settings.ISTOK_FILE_TIMEOUT)
    except ReadError as error:
        cause = str(error).replace(str(source), "the file")
        raise ReadError(f"{cause.rstrip('.')}; LibreOffice, if installed, may read it") from None
    book = parse_xml(docbook.replace(b"[pic]", b""), recover=True)
    for path, tag in _HTML_TAGS.items():
        for element in book.findall(f".//{path}"):
            element.tag = tag
    inserted = Inserted(settings)
    with olefile.OleFileIO(source) as storage:
        for stream in filter(storage.exists, ("Data", "WordDocument")):
            inserted.old_pictures(storage.openstream(stream).read())
    return inserted.after(read_blocks(html_blocks(etree.tostring(book, method="html"))), source.read_bytes())
