"""The table of formats: which reader takes which file."""

import re
from collections.abc import Iterator
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from istok.config.environment import Settings, current_settings
from istok.config.errors import IstokError, ReadError
from istok.rag.chunking.packing import REWRITE
from istok.rag.chunking.spool import spooled
from istok.rag.readers.inline import without_embedded_files
from istok.rag.readers.reading import OUTERMOST, Outermost, Reader, Reading, Text, decode

# Readers and the masker are imported on first use, as their libraries are slow to load.
if TYPE_CHECKING:
    from istok.rag.readers.secrets import Masker

# Raise it when a change gives other chunks or facts for the same file: stored files are then read again.
READER_VERSION = 7
_SAMPLE_CHARS = 500_000

_PARSED_CODE = """
    .py .pyi .pyw .js .jsx .mjs .cjs .ts .mts .cts .tsx .c .h .cpp .cc .cxx .c++ .hpp .hh .hxx .cs .go .java
    .kt .kts .php .rs
"""
_OTHER_CODE = """
    .rb .swift .scala .groovy .gradle .dart .lua .pl .pm .r .jl .ex .exs .erl .hs .clj .fs .vb .m .mm .zig
    .pas .bsl .asm .s .thrift .graphql .gql .tf .tfvars .hcl .nix .cmake .css .scss .sass .less
    .vue .svelte .twig .gohtml .hbs .mustache .ejs .erb .jsp .ftl .cshtml .razor
    jenkinsfile vagrantfile gemfile rakefile cmakelists.txt go.mod
"""
# Code in which a value needs no quotes.
_SCRIPTS = """
    .sh .bash .zsh .fish .bat .cmd .ps1 .mk .j2 .jinja .jinja2 .tpl .tmpl .gotmpl .diff .patch .http
    .dockerfile dockerfile containerfile makefile
"""
_DATA = ".toml .ini .cfg .conf .properties .json5 .xml .xsd .xsl .wsdl .plist .csproj .svg"
# Documents, unlike other binary files, are worth a line of their own in a report.
_UNSUPPORTED = (".odg", ".djvu", ".msg", ".one", ".vsd", ".vsdx", ".pages", ".numbers")

# Each format's extensions, and whole names for the files that have none.
_TEXT_FORMATS = {
    "plain": ".txt .text .rst .rest",
    "markdown": ".md .markdown .mdx .mdown .mkd .rmd .qmd",
    "parsed code": _PARSED_CODE,
    "other code": _OTHER_CODE,
    "script": _SCRIPTS,
    "sql": ".sql",
    "proto": ".proto",
    "data": _DATA,
    "yaml": ".yaml .yml",
    "json": ".json .jsonc .jsonl .ndjson",
    "notebook": ".ipynb",
    "delimited": ".csv .tsv",
    "discussion": ".gitlab-page",
    "diagram": ".drawio .dio",
}
_DOCUMENTS = """
    .pdf .docx .docm .dotx .dotm .doc .odt .ott .rtf .pptx .pptm .ppsx .potx .ppt .pps .odp
    .xlsx .xlsm .xlsb .xltx .xls .ods .ots .epub
"""
# Their content chooses their reader, which takes bytes and uses libraries that may hang or crash.
_BINARY_FORMATS = {"doc": _DOCUMENTS, "html": ".html .htm .xhtml", "eml": ".eml .mht .mhtml", "zip": ".zip"}
_KEY_FILE = re.compile(r"\s*(?:(?:-{4,5} ?BEGIN |Bag Attributes).*-{4}\s*|PuTTY-User-Key-File.*)", re.DOTALL)
_DIAGRAM = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<mx(?:file|GraphModel)\b")
_BY_ENDING = {
    ending: kind for kind, endings in (_TEXT_FORMATS | _BINARY_FORMATS).items() for ending in endings.split()
}


def read_file(name: str, data: bytes, settings: Settings | None = None) -> Reading:
    """The file's chunks, or the reason to skip it. Raises ReadError when it cannot be read."""
    return copy_context().run(_read, _format_of(name), name, data, settings or current_settings())


def reader_version(settings: Settings) -> str:
    """One word that changes with the readers and with the settings that decide what they keep."""
    kept = {"+secrets": not settings.ISTOK_MASK_SECRETS, "+private": settings.ISTOK_PRIVATE_CHATS}
    return str(READER_VERSION) + "".join(filter(kept.get, kept))


def needs_isolation(name: str) -> bool:
    # On rare broken input tree-sitter takes gigabytes in one step that nothing can interrupt.
    return _format_of(name) in (*_BINARY_FORMATS, "parsed code")


def read_unparsed(name: str, data: bytes, settings: Settings) -> Reading | None:
    """A plainer reading of a file on which its parser hung or crashed, if the format has one."""
    has_one = _format_of(name) == "parsed code"
    return copy_context().run(_read, "other code", name, data, settings) if has_one else None


def secrets_in(name: str, text: str) -> set[str]:
    """The values that would be masked in a piece of a file of this name."""
    from istok.rag.readers.secrets import Masker

    masker = Masker(name)
    masker.text(Text(lambda: iter([text])), _format_of(name))
    return set(masker.found)


def _read(kind: str, name: str, data: bytes, settings: Settings) -> Reading:
    """It sets context variables, so it is run in a context of its own."""
    from istok.rag.readers.secrets import Masker

    masker = Masker(name, passwords=settings.ISTOK_MASK_SECRETS)
    REWRITE.set(masker.section)
    OUTERMOST.set(OUTERMOST.get(Outermost(read_file)))
    if kind in _BINARY_FORMATS and data:
        reading = _read_binary(kind, name, data, settings, masker)
    else:
        reading = _read_text(kind, name, data, masker)
    texts = [chunk.text for chunk in reading.chunks] if masker.has_key and len(reading.chunks) < 100 else []
    if _KEY_FILE.fullmatch("".join(texts)):
        reading = Reading(skipped="private key")
    skipped = reading.skipped or (None if reading.chunks or reading.notes else "empty")
    chunks = spooled(map(masker.chunk, reading.chunks), "Masking") if masker.found else reading.chunks
    return replace(reading, chunks=chunks, skipped=skipped, secrets=reading.secrets.union(masker.found))


def _read_text(kind: str, name: str, data: bytes, masker: "Masker") -> Reading:
    from istok.rag.readers import diagrams, discussions, notebook, tables, texts
    from istok.rag.readers.exports import read_json_chat

    # A PDF under another name may have no binary byte in it, and is still no text.
    if data.startswith(b"%PDF-") or not (text := decode(data)):
        return Reading(skipped="unsupported format" if name.lower().endswith(_UNSUPPORTED) else "binary")
    if not any(map(str.strip, text.blocks())):
        return Reading()
    text = text.changed(_without_embedded_files)
    # These only wrap their cells or messages, which are masked once they are out.
    head = text.head(_SAMPLE_CHARS) if kind in texts.DATA else ""
    if kind == "diagram" or (kind == "data" and _DIAGRAM.match(head)):
        return diagrams.read(text.whole())
    if kind == "delimited":
        return tables.read_delimited(text)
    if kind in ("notebook", "discussion"):
        return (notebook.read if kind == "notebook" else discussions.read)(text.whole())
    if kind == "json" and (chat := read_json_chat(text, head)):
        return chat
    # Any other text is masked first, so that no parser sees a secret.
    REWRITE.set(None)
    text = text.changed(partial(map, texts.unescaped)) if kind in texts.DATA else text
    return texts.read(kind, name, masker.text(text, kind))


def _read_binary(named: str, name: str, data: bytes, settings: Settings, masker: "Masker") -> Reading:
    from istok.rag.readers import archives, signatures
    from istok.rag.readers.office import doc, mail, ooxml, opendocument, rtf, sheets, web
    from istok.rag.readers.pdf import reader as pdf

    readers: dict[str, Reader] = {
        **dict.fromkeys(("xlsx", "xlsb", "xls", "ods", "xml-sheet"), sheets.read),
        **dict.fromkeys(("doc", "ppt", "xml-word"), doc.read),
        **dict.fromkeys(("odt", "odp"), opendocument.read),
        "docx": ooxml.read_document,
        "pptx": ooxml.read_presentation,
        "pdf": pdf.read,
        "rtf": rtf.read,
        "html": web.read,
        "epub": web.read_book,
        "eml": mail.read,
        "zip": archives.read,
    }
    ending = name.rpartition(".")[2].upper()
    try:
        kind = signatures.true_kind(named, ending, data, settings)
        # A Confluence page is prose, whatever braces it mentions.
        if kind == "html" and not name.endswith(".confluence.html") and web.is_template(data):
            kind = "other code"
        read = readers.get(kind)
        return read(kind, data, settings) if read else _read_text(kind, name, data, masker)
    except (IstokError, MemoryError):
        raise
    except Exception as error:
        # Parsers of damaged files raise anything from KeyError to zlib.error.
        cause = " ".join(str(error).split())[:150] or type(error).__name__
        raise ReadError(f"the file is damaged, or is no {ending} file ({cause})") from error


def _without_embedded_files(blocks: Iterator[str]) -> Iterator[str]:
    """Base64 may go on in the next block. A line of it, added for a trial, tells whether it could."""
    trial, opening = "A" * 40 + "\n", ""
    for block in blocks:
        yield without_embedded_files(opening + block)[len(without_embedded_files(opening)) :]
        goes_on = not without_embedded_files(opening + block + trial).endswith(trial)
        opening = f";base64,{trial}" if goes_on else ""


def _format_of(name: str) -> str:
    path = PurePosixPath(name.lower())
    # The stem is for names like Dockerfile.prod.
    endings = (path.name, path.suffix, path.stem.lstrip("."))
    return next((_BY_ENDING[ending] for ending in endings if ending in _BY_ENDING), "plain")
