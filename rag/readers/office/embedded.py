"""Workbooks, documents and other files that are inserted in an Office file as objects."""

import re
import struct
from collections.abc import Sequence
from io import BytesIO
from zipfile import ZipFile

import olefile

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.archives import unpacking
from istok.rag.readers.decoding import decode_text
from istok.rag.readers.reading import Reading, combined, read_inner, within
from istok.rag.readers.skips import file_skip

# The streams of an OLE container that are a whole file. Any Office ending leads to its true reader.
_WRAPPED = {"Package": "docx", "package_stream": "odt", "CONTENTS": "pdf"}
# The streams by which the container is itself an Office 97-2003 file.
_OWN = {"Workbook": "xls", "Book": "xls", "WordDocument": "doc", "PowerPoint Document": "ppt"}
# With this class, the native stream holds any file with its name.
_NATIVE, _PACKAGER = "\x01Ole10Native", "0003000C-0000-0000-C000-000000000046"
# A chart of Office 97-2003 only looks like a workbook.
_GRAPH = "00020803-0000-0000-C000-000000000046"
_OBJECT = re.compile(r"xl/embeddings/[^/]+|Object \d+")
_STORAGE = re.compile(r"ObjectPool/_\d+|MBD\w{8}")
_RTF_OBJECT = re.compile(rb"\\objdata\b([\s0-9a-fA-F]+)")
_OPEN_OBJECT = re.compile(r"(Object \d+)/content\.xml")
_OPEN_BODY = re.compile(rb"<office:body>\s*<office:(spreadsheet|text|presentation)\b")


class EmbeddedFiles:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._readings: dict[str, Reading] = {}

    def add(self, path: str, data: bytes, program: str = "", storage: Sequence[str] = ()) -> str:
        """Reads an object, which may be one `storage` of an OLE file. Gives the words that stand for it."""
        name = path.rpartition("/")[2]
        try:
            if name.endswith(".bin") or data.startswith(olefile.MAGIC):
                name, data = _unwrapped(name, data, program, list(storage))
            with unpacking(len(data), self._settings):
                reading = Reading() if file_skip(name) else read_inner(name, data, self._settings)
            if reading.skipped == "unsupported format":
                raise ReadError("its format is not supported")
        except ReadError as error:
            reading = Reading(notes=(str(error),))
        while self._readings.setdefault(name, reading) != reading:
            name = f"_{name}"
        return _mark(name)

    def after(self, host: Reading) -> Reading:
        """Each object's chunks follow the host's, under the heading and the place where it stands."""
        parts = [host]
        for name, reading in self._readings.items():
            lines = (
                (chunk.heading, place)
                for chunk in host.chunks
                for line, place in zip(chunk.text.split("\n"), chunk.places, strict=True)
                if _mark(name) in line
            )
            parts.append(within(reading, "attachment", name, *next(lines, ("", ""))))
        return combined(parts) if self._readings else host


def with_objects(host: Reading, data: bytes, settings: Settings) -> Reading:
    """For the formats whose objects are read without their places."""
    embedded = EmbeddedFiles(settings)
    if data.startswith(b"PK"):
        _add_zipped(embedded, data)
    elif data.startswith(olefile.MAGIC):
        with olefile.OleFileIO(BytesIO(data)) as container:
            storages = container.listdir(streams=False, storages=True)
        for storage in (path for path in storages if _STORAGE.fullmatch("/".join(path))):
            embedded.add(f"{storage[-1]}.bin", data, storage=storage)
    else:
        for number, found in enumerate(_RTF_OBJECT.finditer(data), 1):
            content = bytes.fromhex((digits := b"".join(found[1].split()))[: len(digits) // 2 * 2].decode())
            if (start := content.find(olefile.MAGIC)) >= 0:
                embedded.add(f"object{number}.bin", content[start:])
    return embedded.after(host)


def _add_zipped(embedded: EmbeddedFiles, data: bytes) -> None:
    with ZipFile(BytesIO(data)) as package:
        for path in package.namelist():
            if _OBJECT.fullmatch(path):
                embedded.add(path if "." in path else f"{path}.bin", package.read(path))
            elif (folder := _OPEN_OBJECT.fullmatch(path)) and (body := _OPEN_BODY.search(package.read(path))):
                with ZipFile(own := BytesIO(), "w") as document:
                    document.writestr("mimetype", b"application/vnd.oasis.opendocument." + body[1])
                    document.writestr("content.xml", package.read(path))
                embedded.add(f"{folder[1]}.{'ods' if body[1] == b'spreadsheet' else 'odt'}", own.getvalue())


def _mark(name: str) -> str:
    return f"(file: {name})"


def _unwrapped(name: str, data: bytes, program: str, storage: list[str]) -> tuple[str, bytes]:
    """The file in an OLE container, with a name that leads to its reader."""
    stem = name.rpartition(".")[0]
    try:
        with olefile.OleFileIO(BytesIO(data)) as container:
            streams = {p[-1]: container.openstream(p) for p in container.listdir() if p[:-1] == storage}
            kind = container.getclsid(storage) if storage else container.root.clsid
            for stream in streams.keys() & _OWN if kind != _GRAPH else ():
                # Only a workbook can be read without a container of its own.
                if not storage or _OWN[stream] == "xls":
                    return f"{stem}.{_OWN[stream]}", streams[stream].read() if storage else data
            for stream in streams.keys() & _WRAPPED:
                content = streams[stream].read()
                # Painting programs use these names too.
                return f"{stem}.{_WRAPPED[stream]}", content if content.startswith((b"PK", b"%PDF")) else b""
            if _NATIVE in streams and (kind == _PACKAGER or program == "Package"):
                return _packaged(streams[_NATIVE].read())
            # A picture, an old equation or a form's control.
            if streams.keys() & {_NATIVE, "Equation Native", "\x03OCXNAME"}:
                return name, b""
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise ReadError("the object is damaged") from error
    raise ReadError(f"this {program or 'kind of'} object cannot be read: save it as a file of its own")


def _packaged(stream: bytes) -> tuple[str, bytes]:
    """After six bytes: the name, the original path, four bytes, then a temporary path and the file, sized."""
    label, _, rest = stream[6:].split(b"\0", 2)
    start = 8 + struct.unpack_from("<I", rest, 4)[0]
    (size,) = struct.unpack_from("<I", rest, start)
    return (decode_text(label) or "file").rpartition("\\")[2], rest[start + 4 : start + 4 + size]
