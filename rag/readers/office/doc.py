"""Word 97-2003 files, through LibreOffice or antiword, and PowerPoint 97-2003 files through LibreOffice."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from lxml import etree

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import read_blocks
from istok.rag.readers.html import html_blocks
from istok.rag.readers.office.embedded import with_objects
from istok.rag.readers.ooxml import parse_xml
from istok.rag.readers.programs import find_libreoffice, run_program
from istok.rag.readers.reading import Reading, read_inner
from istok.rag.readers.signatures import reads

# antiword writes DocBook, whose elements have their like in HTML.
_HTML_TAGS = {
    **{"chapter/title": "h1", **{f"sect{level}/title": f"h{level + 1}" for level in range(1, 6)}},
    **{"bookinfo": "template", "para": "div", "listitem": "li"},
    **{"informaltable": "table", "tgroup/*/row": "tr", "entry": "td"},
    **{"superscript": "sup", "subscript": "sub", "emphasis[@role='strikethrough']": "del"},
}


@reads("doc", "ppt", "xml-word")
def read(kind: str, data: bytes, settings: Settings) -> Reading:
    with TemporaryDirectory(prefix="istok-") as scratch:
        source = Path(scratch, "file.xml" if kind == "xml-word" else f"file.{kind}")
        source.write_bytes(data)
        antiword = shutil.which("antiword") if kind == "doc" else None
        if kind == "doc" and not antiword and not find_libreoffice():
            raise ReadError("reading .doc needs a converter: install antiword or LibreOffice")
        # LibreOffice goes first although it takes seconds: antiword loses links, text boxes and list numbers.
        try:
            return _by_libreoffice(source, "pptx" if kind == "ppt" else "docx", settings)
        except ReadError:
            if not antiword:
                raise
        return with_objects(_by_antiword(antiword, source, settings), data, settings)


def _by_libreoffice(source: Path, target: str, settings: Settings) -> Reading:
    program, ending = find_libreoffice(), source.suffix
    if not program:
        raise ReadError(f"reading {ending} needs LibreOffice: install it, or save the file as .{target}")
    # With the user's own profile, an open LibreOffice window would take the job and ignore it.
    profile = f"-env:UserInstallation={source.with_name('profile').as_uri()}"
    options = ["--headless", "--convert-to", target, "--outdir", str(source.parent)]
    run_program([program, profile, *options, str(source)], settings.ISTOK_FILE_TIMEOUT)
    result = source.with_suffix(f".{target}")
    if not result.exists():
        raise ReadError(f"LibreOffice could not convert it: the file is damaged, or is no {ending} file")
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
    return read_blocks(html_blocks(etree.tostring(book, method="html")))
