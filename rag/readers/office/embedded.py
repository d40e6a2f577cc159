"""Workbooks, documents and other files that are inserted in an Office file as objects."""

import re
import struct
from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import olefile

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.packing import MAX_HEADING_CHARS
from istok.rag.chunking.spool import spooled
from istok.rag.readers.archives import unpacking
from istok.rag.readers.decoding import decode_text
from istok.rag.readers.formats import read_file
from istok.rag.readers.reading import Reading, combined, within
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
_OPEN_OBJECT = re.compile(r"(Object \d+)/content\.xml")
_OPEN_BODY = re.compile(rb"<office:body>\s*<office:(spreadsheet|text|presentation)\b")


class EmbeddedFiles:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._readings: dict[str, Reading] = {}

    def add(self, path: str, data: bytes, program: str = "") -> str:
        """Reads the object at this path of the package. Gives the words that stand for it in the text."""
        name = path.rpartition("/")[2]
        try:
            if name.endswith(".bin") or data.startswith(olefile.MAGIC):
                name, data = _unwrapped(name, data, program)
            with unpacking(len(data), self._settings):
                reading = Reading() if file_skip(name) else read_file(name, data, self._settings)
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
            parts.append(_under(within(reading, "attachment", name), *next(lines, ("", ""))))
        return combined(parts) if self._readings else host


def with_objects(host: Reading, data: bytes, settings: Settings) -> Reading:
    """For a workbook or an OpenDocument file, whose objects are read without their places."""
    embedded = EmbeddedFiles(settings)
    with ZipFile(BytesIO(data)) as package:
        for path in package.namelist():
            if _OBJECT.fullmatch(path):
                embedded.add(path if "." in path else f"{path}.bin", package.read(path))
            elif (folder := _OPEN_OBJECT.fullmatch(path)) and (body := _OPEN_BODY.search(package.read(path))):
                with ZipFile(own := BytesIO(), "w") as document:
                    document.writestr("mimetype", b"application/vnd.oasis.opendocument." + body[1])
                    document.writestr("content.xml", package.read(path))
                embedded.add(f"{folder[1]}.{'ods' if body[1] == b'spreadsheet' else 'odt'}", own.getvalue())
    return embedded.after(host)


def _mark(name: str) -> str:
    return f"(file: {name})"


def _under(reading: Reading, heading: str, place: str) -> Reading:
    def placed(inner: str) -> str:
        return f"{place}&{inner}" if place else inner

    chunks = (
        replace(
            chunk,
            places=tuple(map(placed, chunk.places)),
            heading=" > ".join(filter(None, (heading, chunk.heading)))[-MAX_HEADING_CHARS:],
        )
        for chunk in reading.chunks
    )
    return replace(
        reading, chunks=spooled(chunks), private_places=frozenset(map(placed, reading.private_places))
    )


def _unwrapped(name: str, data: bytes, program: str) -> tuple[str, bytes]:
    """The file in an OLE container, with a name that leads to its reader."""
    stem = name.rpartition(".")[0]
    try:
        with olefile.OleFileIO(BytesIO(data)) as container:
            streams = {path[0]: container.openstream(path) for path in container.listdir() if len(path) == 1}
            for stream in streams.keys() & _OWN if container.root.clsid != _GRAPH else ():
                return f"{stem}.{_OWN[stream]}", data
            for stream in streams.keys() & _WRAPPED:
                content = streams[stream].read()
                # Painting programs use these names too.
                return f"{stem}.{_WRAPPED[stream]}", content if content.startswith((b"PK", b"%PDF")) else b""
            if _NATIVE in streams and (container.root.clsid == _PACKAGER or program == "Package"):
                return _packaged(streams[_NATIVE].read())
            # A picture or an old equation.
            if _NATIVE in streams or "Equation Native" in streams:
                return name, b""
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise ReadError("the object is damaged") from error
    raise ReadError(f"an object of this kind cannot be read ({program or 'unknown'})")


def _packaged(stream: bytes) -> tuple[str, bytes]:
    """After six bytes: the name, the original path, four bytes, then a temporary path and the file, sized."""
    label, _, rest = stream[6:].split(b"\0", 2)
    start = 8 + struct.unpack_from("<I", rest, 4)[0]
    (size,) = struct.unpack_from("<I", rest, start)
    return (decode_text(label) or "file").rpartition("\\")[2], rest[start + 4 : start + 4 + size]
