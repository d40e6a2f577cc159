"""ActiveX checkboxes and option buttons, which keep their state and their label in a binary part."""

import struct
from io import BytesIO

import olefile

from istok.rag.readers.inline import checkbox

# The class ids of Microsoft Forms' CheckBox and OptionButton begin so.
_TICKED_CLASSES = ("{8BD21D40", "{8BD21D50")
# The sizes of the fields that each bit of the property mask announces, up to the group's name.
_FIELD_BYTES = (
    4,
    4,
    4,
    4,
    1,
    1,
    1,
    1,
    0,
    2,
    4,
    2,
    2,
    2,
    2,
    2,
    1,
    1,
    1,
    0,
    1,
    1,
    4,
    4,
    4,
    4,
    4,
    2,
    2,
    2,
    0,
    0,
    4,
)
_SIZE, _VALUE, _CAPTION = 8, 22, 23
_ONE_BYTE_LETTERS = 1 << 31


def control_text(class_id: str, data: bytes) -> str:
    """As in `[x] Paid`, and "" for any other control."""
    if not class_id.upper().startswith(_TICKED_CLASSES):
        return ""
    try:
        if data.startswith(olefile.MAGIC):
            with olefile.OleFileIO(BytesIO(data)) as storage:
                value, caption = _value_and_caption(storage.openstream("contents").read())
        else:
            value, caption = _value_and_caption(data[16:])
    except (OSError, struct.error):
        return ""
    return f" {checkbox(value == '1')} {caption} "


def _value_and_caption(record: bytes) -> list[str]:
    """The fields come first, each aligned to its size, and then the strings whose lengths they give."""
    (mask,), offset, lengths = struct.unpack_from("<Q", record, 4), 12, {}
    for bit, size in enumerate(_FIELD_BYTES):
        if size and mask >> bit & 1:
            offset += -offset % size
            lengths[bit] = int.from_bytes(record[offset : offset + size], "little")
            offset += size
    offset += 8 * (mask >> _SIZE & 1)
    texts = []
    for length in (lengths.get(_VALUE, 0), lengths.get(_CAPTION, 0)):
        start = offset + -offset % 4
        offset = start + length % _ONE_BYTE_LETTERS
        texts.append(
            record[start:offset].decode("latin-1" if length & _ONE_BYTE_LETTERS else "utf-16-le", "replace")
        )
    return texts
