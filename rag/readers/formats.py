"""The table of formats: which reader takes which file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from inspect import signature
from pathlib import PurePosixPath
from typing import Literal

from istok.config.environment import Settings, current_settings
from istok.rag.readers.decoding import decode
from istok.rag.readers.inline import without_embedded_files
from istok.rag.readers.private_keys import without_private_keys
from istok.rag.readers.reading import Reading
from istok.rag.systems.config.named_files import named_file_facts
from istok.rag.systems.config.tree import MAX_PARSED_CHARS

# Raise it when a change gives other chunks or facts for the same file: stored files are then read again.
READER_VERSION = 4


@dataclass(frozen=True, slots=True)
class Format:
    # Imported on first use, as some readers' libraries are slow to load.
    module: str
    # Extensions, and whole names for the files that have none.
    endings: str
    function: str = "read"
    # A text format's reader takes decoded text. The others take bytes, and their libraries may hang or crash.
    is_text: bool = False
    # It takes a `Text` in place of a string, and its memory does not grow with the file.
    streams: bool = False


_PARSED_CODE = """
    .py .pyi .pyw .js .jsx .mjs .cjs .ts .mts .cts .tsx .c .h .cpp .cc .cxx .c++ .hpp .hh .hxx .cs .go .java
    .kt .kts .php .rs
"""
_OTHER_CODE = """
    .rb .swift .scala .groovy .gradle .dart .lua .pl .pm .r .jl .ex .exs .erl .hs .clj .fs .vb .m .mm .zig
    .pas .bsl .asm .s .sh .bash .zsh .fish .ps1 .bat .cmd .thrift .graphql .gql .tf .tfvars .hcl
    .nix .cmake .mk .css .scss .sass .less .vue .svelte .j2 .jinja .tpl .twig .diff .patch .http .dockerfile
    dockerfile containerfile makefile jenkinsfile vagrantfile gemfile rakefile cmakelists.txt go.mod
"""
_DATA = ".toml .ini .cfg .conf .properties .json5 .xml .xsd .xsl .wsdl .plist .csproj .svg"
# Documents, unlike other binary files, are worth a line of their own in a report.
_UNSUPPORTED = (".odg", ".djvu", ".msg", ".one", ".vsd", ".vsdx", ".pages", ".numbers")

PLAIN_TEXT = Format("prose", ".txt .text .rst .rest", "read_plain", is_text=True, streams=True)
PARSED_CODE = Format("code", _PARSED_CODE, is_text=True)
OTHER_CODE = Format("code", _OTHER_CODE, "read_lines", is_text=True, streams=True)
FORMATS = (
    PLAIN_TEXT,
    Format("prose", ".md .markdown .mdx .mdown .mkd .rmd .qmd", "read_markdown", is_text=True),
    PARSED_CODE,
    OTHER_CODE,
    Format("structured", _DATA, is_text=True, streams=True),
    Format("code", ".sql", "read_sql", is_text=True, streams=True),
    Format("code", ".proto", "read_proto", is_text=True),
    Format("structured", ".yaml .yml", "read_yaml", is_text=True, streams=True),
    Format("structured", ".json .jsonc .jsonl .ndjson", "read_json", is_text=True, streams=True),
    Format("notebook", ".ipynb", is_text=True),
    Format("delimited", ".csv .tsv", is_text=True, streams=True),
    Format("discussions", ".gitlab-page", is_text=True),
    Format("pdf.reader", ".pdf"),
    Format("office.docx", ".docx .docm .dotx .dotm"),
    Format("office.doc", ".doc .ppt .pps"),
    Format("office.slides", ".pptx .pptm .ppsx .potx"),
    Format("office.sheets", ".xlsx .xlsm .xlsb .xltx .xls .ods .ots"),
    Format("office.odt", ".odt .ott .odp"),
    Format("office.rtf", ".rtf"),
    Format("html", ".html .htm .xhtml"),
    Format("mail", ".eml .mht .mhtml"),
    Format("diagrams", ".drawio .dio", is_text=True),
    Format("archives", ".zip"),
    Format("archives", ".epub", "read_book"),
)
_SYNTAXES: dict[str, Literal["code", "config"]] = {"code": "code", "structured": "config"}
_BY_ENDING = {ending: entry for entry in FORMATS for ending in entry.endings.split()}


def read_file(name: str, data: bytes, settings: Settings | None = None) -> Reading:
    """The file's chunks, or the reason to skip it. Raises ReadError when it cannot be read."""
    return _read(_format_of(name), name, data, settings or current_settings())


def reader_version(settings: Settings) -> str:
    """One word that changes with the readers and with the settings that decide what they keep."""
    kept = {"+secrets": not settings.ISTOK_MASK_SECRETS, "+private": settings.ISTOK_PRIVATE_CHATS}
    return str(READER_VERSION) + "".join(filter(kept.get, kept))


def needs_isolation(name: str) -> bool:
    entry = _format_of(name)
    # On rare broken input tree-sitter takes gigabytes in one step that nothing can interrupt.
    return not entry.is_text or entry is PARSED_CODE


def read_unparsed(name: str, data: bytes, settings: Settings) -> Reading | None:
    """A plainer reading of a file on which its parser hung or crashed, if the format has one."""
    return _read(OTHER_CODE, name, data, settings) if _format_of(name) is PARSED_CODE else None


def _read(entry: Format, name: str, data: bytes, settings: Settings) -> Reading:
    if not data:
        return Reading(skipped="empty")
    read: Callable[..., Reading] = getattr(import_module(f"istok.rag.readers.{entry.module}"), entry.function)
    if entry.is_text:
        # A PDF under another name may have no binary byte in it, and is still no text.
        text = None if data.startswith(b"%PDF-") else decode(data)
        if text is None:
            return Reading(skipped="unsupported format" if name.lower().endswith(_UNSUPPORTED) else "binary")
        if not any(map(str.strip, text.blocks())):
            return Reading(skipped="empty")
        text = text.changed(_without_embedded_files)
        reading = read(name, text if entry.streams else text.whole())
        named = named_file_facts(name, text.head(MAX_PARSED_CHARS))
        reading = replace(reading, facts=(*reading.facts, *named))
        reading = without_private_keys(reading, text)
    else:
        wanted = len(signature(read, follow_wrapped=False).parameters)
        reading = without_private_keys(read(*(name, data, settings)[:wanted]))
    if settings.ISTOK_MASK_SECRETS:
        from istok.rag.readers.secrets import without_secrets

        reading = without_secrets(reading, _SYNTAXES.get(entry.module, "prose"))
    return (
        reading if reading.chunks or reading.notes or reading.skipped else replace(reading, skipped="empty")
    )


def _without_embedded_files(blocks: Iterator[str]) -> Iterator[str]:
    """Base64 may go on in the next block. A line of it, added for a trial, tells whether it could."""
    trial, opening = "A" * 40 + "\n", ""
    for block in blocks:
        yield without_embedded_files(opening + block)[len(without_embedded_files(opening)) :]
        goes_on = not without_embedded_files(opening + block + trial).endswith(trial)
        opening = f";base64,{trial}" if goes_on else ""


def _format_of(name: str) -> Format:
    path = PurePosixPath(name.lower())
    # The stem is for names like Dockerfile.prod.
    endings = (path.name, path.suffix, path.stem.lstrip("."))
    return next((_BY_ENDING[ending] for ending in endings if ending in _BY_ENDING), PLAIN_TEXT)
