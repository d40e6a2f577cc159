"""The table of formats: which reader takes which file."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import PurePosixPath

from istok.rag.readers.decoding import decode_text
from istok.rag.readers.private_keys import holds_private_key
from istok.rag.readers.reading import Reading

# Raise it when a change gives other chunks for the same file: stored files are then read again.
READER_VERSION = 1


@dataclass(frozen=True, slots=True)
class Format:
    # Imported on first use, as some readers' libraries are slow to load.
    module: str
    # Extensions, and whole names for the files that have none.
    endings: str
    function: str = "read"
    # A text format's reader takes decoded text. The others take bytes, and their libraries may hang or crash.
    is_text: bool = False


_CODE = """
    .py .pyi .pyw .js .jsx .mjs .cjs .ts .mts .cts .tsx .c .h .cpp .cc .cxx .c++ .hpp .hh .hxx .cs .go .java
    .kt .kts .php .rs .rb .swift .scala .groovy .gradle .dart .lua .pl .pm .r .jl .ex .exs .erl .hs .clj .fs
    .vb .m .mm .zig .pas .bsl .asm .s .sh .bash .zsh .fish .ps1 .bat .cmd .sql .proto .thrift .graphql .gql
    .tf .tfvars .hcl .nix .cmake .mk .css .scss .sass .less .vue .svelte .j2 .jinja .tpl .twig .diff .patch
    .http .dockerfile dockerfile containerfile makefile jenkinsfile vagrantfile gemfile rakefile
    cmakelists.txt go.mod
"""
_DATA = ".yaml .yml .toml .ini .cfg .conf .properties .jsonc .json5 .xml .xsd .xsl .wsdl .plist .csproj .svg"
# Documents, unlike other binary files, are worth a line of their own in a report.
_UNSUPPORTED = (
    ".ppt",
    ".odp",
    ".odg",
    ".epub",
    ".djvu",
    ".msg",
    ".one",
    ".vsd",
    ".vsdx",
    ".pages",
    ".numbers",
)

PLAIN_TEXT = Format("prose", ".txt .text .rst .rest", "read_plain", is_text=True)
FORMATS = (
    PLAIN_TEXT,
    Format("prose", ".md .markdown .mdx .mdown .mkd .rmd .qmd", "read_markdown", is_text=True),
    Format("code", _CODE, is_text=True),
    Format("structured", _DATA, is_text=True),
    Format("structured", ".json .jsonl .ndjson", "read_json", is_text=True),
    Format("notebook", ".ipynb", is_text=True),
    Format("delimited", ".csv .tsv", is_text=True),
    Format("pdf", ".pdf"),
    Format("docx", ".docx .docm .dotx"),
    Format("doc", ".doc"),
    Format("slides", ".pptx"),
    Format("sheets", ".xlsx .xlsm .xlsb .xls .ods"),
    Format("odt", ".odt"),
    Format("rtf", ".rtf"),
    Format("html", ".html .htm .xhtml"),
    Format("mail", ".eml"),
)
_BY_ENDING = {ending: entry for entry in FORMATS for ending in entry.endings.split()}


def read_file(name: str, data: bytes) -> Reading:
    """The file's chunks, or the reason to skip it. Raises ReadError when it cannot be read."""
    if not data:
        return Reading(skipped="empty")
    entry = _format_of(name)
    read = getattr(import_module(f"istok.rag.readers.{entry.module}"), entry.function)
    reading: Reading
    if entry.is_text:
        # A PDF under another name may have no binary byte in it, and is still no text.
        text = None if data.startswith(b"%PDF-") else decode_text(data)
        if text is None:
            return Reading(skipped="unsupported format" if name.lower().endswith(_UNSUPPORTED) else "binary")
        if holds_private_key(text):
            return Reading(skipped="private key")
        reading = read(name, text)
    else:
        reading = read(name, data)
        if holds_private_key("\n".join(chunk.text for chunk in reading.chunks)):
            return Reading(skipped="private key")
    return (
        reading if reading.chunks or reading.notes or reading.skipped else replace(reading, skipped="empty")
    )


def needs_isolation(name: str) -> bool:
    return not _format_of(name).is_text


def _format_of(name: str) -> Format:
    path = PurePosixPath(name.lower())
    return _BY_ENDING.get(path.name) or _BY_ENDING.get(path.suffix) or _BY_ENDING.get(path.stem, PLAIN_TEXT)
