"""What a file is. Some are skipped by name, unopened; an export may be HTML under the name of a workbook."""

import re
from collections.abc import Collection
from io import BytesIO
from zipfile import ZipFile

import olefile

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.reading import decode_text

_FOLDERS = {
    **dict.fromkeys((".git", ".hg", ".svn", ".bzr", ".jj", "_darcs"), "version control"),
    **dict.fromkeys(("node_modules", "bower_components", ".venv", ".tox", ".nox"), "dependencies"),
    **dict.fromkeys(("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"), "cache"),
    ".ipynb_checkpoints": "cache",
    **dict.fromkeys(("__MACOSX", "$RECYCLE.BIN", ".Trashes", "lost+found", "@eaDir"), "system file"),
}

# A virtual environment can have any name; what it holds gives it away.
_MARKERS = {"pyvenv.cfg": "dependencies", "conda-meta": "dependencies", "CACHEDIR.TAG": "cache"}
_FILES = {
    "version control": r"\.git",
    "system file": r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*",
    "temporary file": r"~\$.*|\.~lock\..*#|\..*\.sw[op]|\.#.*|.*~",
    "env file": r"(?!(.*[._-])?(example|sample|template|dist)(\.|$))(\.env(rc|[._-].*)?|.*\.env)",
    "private key": r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.*\.(key|p12|pfx|ppk|jks|keystore)|.*key\.pem",
    "credentials": r"[._]netrc|\.pgpass|\.git-credentials|\.pypirc|\.htpasswd",
    # Only kinds that are often large. The readers know other binaries by their content.
    "binary": r".*\.(mp[34]|m4[av]|mkv|mov|avi|webm|wav|flac|ogg|[7xg]z|tgz|bz2|zst|tar|rar|iso|dmg"
    r"|qcow2|vmdk|exe|msi|dll|so|dylib|jar|whl|deb|rpm|apk|pyc|psd|safetensors|gguf|onnx|parquet)",
}
# Text that programs write for programs. One such file can give more chunks than the rest of its project.
_FILES_AND_NOISE = _FILES | {
    "lock file": r".*\.(lock|lockfile|lock\.json|lock\.hcl)|(package|pnpm|conda)-lock\.(json|ya?ml)"
    r"|npm-shrinkwrap\.json|go\.(work\.)?sum|Package\.resolved|pylock\.(.*\.)?toml",
    "source map": r".*\.([cm]?js|ts|css)\.map",
    "drawing": r".*\.(svg|eps)",
}
ENCRYPTED = "the file is encrypted: save a copy without the password"
# The streams by which an OLE container is a file of Office 97-2003.
OLE_KINDS = {"WordDocument": "doc", "Workbook": "xls", "Book": "xls", "PowerPoint Document": "ppt"}

_HEAD_BYTES = 4096
_OFFICE_FOLDERS = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}
_OPEN_DOCUMENTS = {b"text": "odt", b"spreadsheet": "ods", b"presentation": "odp"}
_TEXT_SIGNS = (
    ("rtf", re.compile(r"\A\s*\{\\rtf")),
    ("eml", re.compile(r"(?im)\A(?:[\w-]+:.*\n(?:[ \t].*\n)*)*mime-version:")),
    ("xml-sheet", re.compile(r"<(?:\w+:)?Workbook\b[^>]*urn:schemas-microsoft-com:office:spreadsheet")),
    ("xml-word", re.compile(r"<w:wordDocument\b")),
    ("html", re.compile(r"(?i)\A\s*<(?s:.*?)\b(?:html|head|body|table|div|meta)\b")),
)


def file_skip(name: str, *, is_source: bool = False) -> str | None:
    """`is_source`: the user named this very file, so it is wanted even if its kind is mostly noise."""
    patterns = _FILES if is_source else _FILES_AND_NOISE
    return next((reason for reason in patterns if re.fullmatch(patterns[reason], name, re.I | re.S)), None)


def folder_skip(name: str) -> str | None:
    return _FOLDERS.get(name)


def contents_skip(names: Collection[str]) -> str | None:
    """Why a folder that holds `names` is skipped, if it is."""
    return next((reason for marker, reason in _MARKERS.items() if marker in names), None)


def true_kind(named: str, ending: str, data: bytes, settings: Settings) -> str:
    """`named` is the format that the file's `ending` stands for."""
    kind = "zip" if named == "zip" else _kind_of(data, settings)
    if (named, kind) in (("html", "text"), ("eml", "text"), ("eml", "html")):
        return named
    if kind == "text" and data.startswith(b"version https://git-lfs"):
        raise ReadError("it is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`")
    if kind == "text" and ending in ("DOC", "RTF", "XLS"):
        return "delimited" if ending == "XLS" else "plain"
    if kind in ("text", "unknown"):
        raise ReadError(f"the file is damaged, or is no {ending} file")
    return kind


def _kind_of(data: bytes, settings: Settings) -> str:
    if data.startswith(b"PK\x03\x04"):
        return _kind_of_zip(ZipFile(BytesIO(data)), settings)
    if data.startswith(olefile.MAGIC):
        with olefile.OleFileIO(BytesIO(data)) as compound:
            kind = next((kind for stream, kind in OLE_KINDS.items() if compound.exists(stream)), "unknown")
            # The fEncrypted bit of the file information block.
            is_locked = kind == "doc" and compound.openstream("WordDocument").read(12)[11] & 1
            if is_locked or compound.exists("EncryptedPackage") or compound.exists("EncryptedSummary"):
                raise ReadError(ENCRYPTED)
        return kind
    if re.match(rb"[^<]{0,1024}?(?<![ \w])%PDF-\d", data):
        return "pdf"
    # Excel before version 5, which some accounting programs still write.
    if re.match(rb"\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00", data):
        return "xls"
    if data.startswith(b"{\\rtf"):
        return "rtf"
    if (head := decode_text(data[:_HEAD_BYTES])) is None:
        return "unknown"
    return next((kind for kind, sign in _TEXT_SIGNS if sign.search(head)), "text")


def check_unpacked_size(size: int, settings: Settings) -> None:
    """zipfile never unpacks more than an entry declares, so the declared size can be trusted."""
    if (megabytes := size / 2**20) > (limit := settings.ISTOK_MAX_UNPACKED_MB):
        raise ReadError(
            f"it unpacks to {megabytes:.0f} MB, over the limit of {limit:g} MB (ISTOK_MAX_UNPACKED_MB)"
        )


def _kind_of_zip(archive: ZipFile, settings: Settings) -> str:
    entries = archive.infolist()
    check_unpacked_size(sum(entry.file_size for entry in entries), settings)
    names, manifest = archive.namelist(), "META-INF/manifest.xml"
    is_locked = manifest in names and b"encryption-data" in archive.read(manifest)
    if is_locked or any(entry.flag_bits & 1 for entry in entries):
        raise ReadError(ENCRYPTED)
    if "META-INF/container.xml" in names:
        return "epub"
    if "mimetype" in names:
        family = archive.read("mimetype").strip().rpartition(b".")[2].partition(b"-")[0]
        return _OPEN_DOCUMENTS.get(family, "unknown")
    if "xl/workbook.bin" in names:
        return "xlsb"
    folders = {re.split(r"[/\\]", name)[0].lower() for name in names}
    return next((kind for folder, kind in _OFFICE_FOLDERS.items() if folder in folders), "unknown")
