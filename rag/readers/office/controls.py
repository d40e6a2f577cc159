"""ActiveX checkboxes and option buttons, which keep their state and their label in a binary part."""

import struct
from io import BytesIO

import olefile

from istok.rag.readers.inline import checkbox
from istok.rag.readers.office.package import Part

# The class ids of Microsoft Forms' CheckBox and OptionButton begin so.
_TICKED_CLASSES = ("{8BD21D40", "{8BD21D50")
# The type of the field that each bit of the property mask announces, in `struct`'s letters; "-" has none.
_FIELDS = "IIIIBBBB-HIHHHHHBBB-BBIIIIIHHH--I"
_SIZE, _VALUE, _CAPTION = 8, 22, 23
_ONE_BYTE_LETTERS = 1 << 31


def control_text(control: Part) -> str:
    """As in `[x] Paid`, and "" for any other control."""
    if not control.xml.get("classid", "").upper().startswith(_TICKED_CLASSES):
        return ""
    try:
        data = control.linked()[0].read()
        is_storage = data.startswith(olefile.MAGIC)
        record = olefile.OleFileIO(BytesIO(data)).openstream("contents").read() if is_storage else data[16:]
        (mask,) = struct.unpack_from("<Q", record, 4)
        # The fields come first, each aligned to its size, and then the strings whose lengths they give.
        bits = [bit for bit, kind in enumerate(_FIELDS) if kind != "-" and mask >> bit & 1]
        layout = struct.Struct("@12x" + "".join(_FIELDS[bit] for bit in bits))
        lengths = dict(zip(bits, layout.unpack_from(record), strict=True))
    except (OSError, IndexError, struct.error):
        return ""
    texts, end = [], layout.size + 8 * (mask >> _SIZE & 1)
    for length in (lengths.get(_VALUE, 0), lengths.get(_CAPTION, 0)):
        start, encoding = end + -end % 4, "latin-1" if length & _ONE_BYTE_LETTERS else "utf-16-le"
        end = start + length % _ONE_BYTE_LETTERS
        texts.append(record[start:end].decode(encoding, "replace"))
    return f" {checkbox(texts[0] == '1')} {texts[1]} "
