"""What is inserted in an Office file: pictures, and workbooks, documents and other files as objects."""

import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import olefile

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.archives import unpacking
from istok.rag.readers.blocks import Block, Paragraph, read_blocks
from istok.rag.readers.pdf.ocr import Pictures
from istok.rag.readers.reading import Reading, combined, decode_text, read_inner, within
from istok.rag.readers.signatures import OLE_KINDS, file_skip

# The streams of an OLE container that are a whole file. Any Office ending leads to its true reader.
_WRAPPED = {"Package": "docx", "package_stream": "odt", "CONTENTS": "pdf"}
# With this class, the native stream holds any file with its name.
_NATIVE, _PACKAGER = "\x01Ole10Native", "0003000C-0000-0000-C000-000000000046"
# A chart of Office 97-2003 only looks like a workbook.
_GRAPH = "00020803-0000-0000-C000-000000000046"
_OBJECT = re.compile(r"xl/embeddings/[^/]+|Object \d+(/content\.xml)?")
_STORAGE = re.compile(r"ObjectPool/_\d+|MBD\w{8}")
_OPEN_BODY = re.compile(rb"<office:body>\s*<office:(spreadsheet|text|presentation)\b")
# A picture in Office 97-2003: its kind (EMF, WMF, JPEG or PNG), its size, and one or two ids before the file.
_PICTURE = re.compile(
    rb"(?s)(?:\x3d\x1a|\x21\x1b|\x46\x1d|\x6e\x1e)\xf0(....).{16}(?:(?:.{16})??\xff(?=\x89P|\xff\xd8))?"
)


class Inserted:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.pictures = settings, Pictures(settings)
        self._readings: dict[str, Reading] = {}
        # What is missing from the host itself.
        self.notes: list[str] = []

    def body(self, data: bytes) -> list[Block]:
        """Web exporters often write a document that is only a wrapper around HTML."""
        try:
            chunks = read_inner("inserted.doc", data, self._settings).chunks
        except ReadError as error:
            self.notes.append(f"an inserted file was not read: {error}")
            return []
        return [Paragraph(chunk.text) for chunk in chunks]

    def picture(self, data: bytes) -> None:
        """One whose place in the host is not known is cited as an attachment."""
        if blocks := self.pictures.read(data):
            self._readings[f"picture{len(self._readings) + 1}"] = read_blocks(blocks)

    def old_pictures(self, records: bytes) -> None:
        for found in _PICTURE.finditer(records):
            if (end := found.end(1) + int.from_bytes(found[1], "little")) <= len(records):
                self.picture(records[found.end() : end])

    def file(self, path: str, data: bytes, program: str = "", storage: Sequence[str] = ()) -> str:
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

    def after(self, host: Reading, container: bytes = b"") -> Reading:
        """Each object's chunks follow the host's, under the heading and the place where it stands.

        Where a format's objects are not met on the way, they are taken from the `container`, with no places.
        """
        if container.startswith(b"PK"):
            self._add_zipped(ZipFile(BytesIO(container)))
        elif container.startswith(olefile.MAGIC):
            for storage in olefile.OleFileIO(BytesIO(container)).listdir(streams=False, storages=True):
                if _STORAGE.fullmatch("/".join(storage)):
                    self.file(f"{storage[-1]}.bin", container, storage=storage)
        parts = [replace(host, notes=(*self.notes, *self.pictures.notes()))]
        for name, reading in self._readings.items():
            marked = (chunk for chunk in host.chunks if _mark(name) in chunk.text)
            spots = ((c.heading, c.places[c.text.count("\n", 0, c.text.index(_mark(name)))]) for c in marked)
            parts.append(within(reading, "attachment", name, *next(spots, ("", ""))))
        return combined(parts) if self._readings else parts[0]

    def _add_zipped(self, package: ZipFile) -> None:
        for found in filter(None, map(_OBJECT.fullmatch, package.namelist())):
            path, data = found[0], package.read(found[0])
            if not found[1]:
                self.file(path if "." in path else f"{path}.bin", data)
            elif body := _OPEN_BODY.search(data):
                with ZipFile(own := BytesIO(), "w") as document:
                    document.writestr("mimetype", b"application/vnd.oasis.opendocument." + body[1])
                    document.writestr("content.xml", data)
                ending = ".ods" if body[1] == b"spreadsheet" else ".odt"
                self.file(path.replace(found[1], ending), own.getvalue())


def _mark(name: str) -> str:
    return f"(file: {name})"


def _unwrapped(name: str, data: bytes, program: str, storage: list[str]) -> tuple[str, bytes]:
    """The file in an OLE container, with a name that leads to its reader."""
    stem = name.rpartition(".")[0]
    try:
        with olefile.OleFileIO(BytesIO(data)) as container:
            streams = {p[-1]: container.openstream(p) for p in container.listdir() if p[:-1] == storage}
            kind = container.getclsid(storage) if storage else container.root.clsid
            for stream in streams.keys() & OLE_KINDS if kind != _GRAPH else ():
                # Only a workbook can be read without a container of its own.
                if not storage or OLE_KINDS[stream] == "xls":
                    return f"{stem}.{OLE_KINDS[stream]}", streams[stream].read() if storage else data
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
