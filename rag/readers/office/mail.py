"""E-mail messages with their attachments, and web archives (MHTML), which have the same form."""

import mimetypes
from base64 import b64decode
from collections.abc import Iterator
from email import policy
from email.message import EmailMessage
from email.parser import BytesParser

from istok.config.environment import Settings
from istok.config.errors import ReadError
from istok.rag.readers.blocks import Block, Heading, Paragraph, one_line, plain_text, read_blocks
from istok.rag.readers.html import html_blocks
from istok.rag.readers.pdf.ocr import Pictures
from istok.rag.readers.reading import Reading, combined, decode_text, read_inner, within

_SHOWN_HEADERS = ("From", "To", "Cc", "Date")
_MAX_HEADER_CHARS = 400
_ENCRYPTED_TYPES = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_WORDLESS_FILES = (".p7s", ".asc", ".sig")
_PICTURES = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF8")


def read(_kind: str, data: bytes, settings: Settings) -> Reading:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = (decode_text(data) or "").encode()
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    message = BytesParser(policy=policy.default).parsebytes(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    return _read_message(message, settings)


def _read_message(message: EmailMessage, settings: Settings) -> Reading:
    if message.get_content_type() in _ENCRYPTED_TYPES and message.get_param("smime-type") != "signed-data":
        raise ReadError("the message is encrypted: save a decrypted copy")
    parts = list(_parts(message))
    # A saved page comes with its resources, such as style sheets, each under its own address.
    related = (each.iter_parts() for each in message.walk() if each.get_content_subtype() == "related")
    resources = {part for siblings in related for part in siblings if "Content-Location" in part}
    attachments = [part for part in parts if not _is_body(part) and part not in resources]
    headers = [f"{name}: {value}" for name in _SHOWN_HEADERS if (value := _header(message, name))]
    if names := [name for part in attachments if (name := _file_name(part))]:
        headers.append(f"Attachments: {', '.join(names)[:_MAX_HEADER_CHARS]}")
    body = [block for part in parts if _is_body(part) for block in _body_blocks(part)]
    pictures = Pictures(settings)
    body += [b for data in map(_content, parts) if data.startswith(_PICTURES) for b in pictures.read(data)]
    reading = read_blocks([Heading(_header(message, "Subject"), -1), Paragraph("\n".join(headers)), *body])
    readings = [reading, Reading(notes=tuple(pictures.notes()))]
    for part in attachments:
        name = _file_name(part) or f"attachment{mimetypes.guess_extension(part.get_content_type()) or ''}"
        try:
            attached = _read_attachment(name, part, settings)
        except ReadError as error:
            attached = Reading(notes=(str(error),))
        readings.append(within(attached, "attachment", name))
        if attached.skipped == "private key":
            readings.append(Reading(notes=(f"attachment {name} holds a private key and is left out",)))
    return combined(readings)


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """The parts that a mail program would show or offer: one of each set of alternatives."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = [child for child in part.iter_parts() if isinstance(child, EmailMessage)]
    if part.get_content_subtype() == "alternative":
        # The last is the richest, and the plain one is often only "open this in a browser".
        for child in reversed(children):
            leaves = list(_parts(child))
            if any(_is_body(leaf) and plain_text(_body_blocks(leaf)) for leaf in leaves):
                yield from leaves
                return
    yield from (leaf for child in children for leaf in _parts(child))


def _is_body(part: EmailMessage) -> bool:
    # A multipart part gets here only when its boundary is broken.
    is_text = part.get_content_type().startswith(("text/plain", "text/html", "multipart/"))
    return is_text and not part.is_attachment() and not part.get_filename()


def _body_blocks(part: EmailMessage) -> list[Block]:
    if part.get_content_subtype() == "html":
        return html_blocks(_content(part), part.get_content_charset())
    text = decode_text(_content(part), part.get_content_charset()) or ""
    if str(part.get_param("format", "")).lower() == "flowed":
        text = text.replace(" \n", "" if str(part.get_param("delsp", "")).lower() == "yes" else " ")
    return [Paragraph(paragraph) for paragraph in text.split("\n\n")]


def _read_attachment(name: str, part: EmailMessage, settings: Settings) -> Reading:
    if part.get_content_type() == "message/rfc822" and isinstance(inner := part.get_payload(0), EmailMessage):
        if part.get("Content-Transfer-Encoding", "").lower() == "base64":
            return read("eml", b64decode(inner.as_bytes()), settings)
        return _read_message(inner, settings)
    if name.lower().endswith(_WORDLESS_FILES):
        return Reading()
    data = _content(part)
    if (charset := part.get_content_charset()) and (text := decode_text(data, charset)):
        data = text.encode() if part.get_content_maintype() == "text" else data
    return read_inner(name, data, settings)


def _content(part: EmailMessage) -> bytes:
    # The parser would leave the text encoded if a space follows the encoding's name.
    if (encoding := part.get("Content-Transfer-Encoding", "")) != encoding.strip():
        part.replace_header("Content-Transfer-Encoding", encoding.strip())
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _file_name(part: EmailMessage) -> str:
    return one_line(part.get_filename() or "").replace("\\", "/").rpartition("/")[2][-150:]


def _header(message: EmailMessage, name: str) -> str:
    raw = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    # Old programs put 8-bit text in headers as it is, in the body's encoding.
    charset = next(filter(None, message.get_charsets()), None)
    text = one_line(decode_text(raw.encode("utf-8", "surrogateescape"), charset) or "")
    # As free text: the strict parsers of addresses and dates fail on much real mail.
    return one_line(str(policy.default.header_factory("Subject", text)))[:_MAX_HEADER_CHARS]
