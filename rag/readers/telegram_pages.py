"""Telegram Desktop's HTML export. Its messages are put in the form of the JSON export, and read as those."""

import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from istok.rag.readers.reading import Reading
from istok.rag.readers.telegram import read_chat_list

_MESSAGE = re.compile(r"""class=["']message default\b""")
_DATE = re.compile(r"(\d\d)\.(\d\d)\.(\d{4}) (\d\d:\d\d(?::\d\d)?)")
# The export is in English whatever the language of the program.
_TOPIC = re.compile(r".* created topic «(.*)»")
_GROUPS = ("group", "channel")
_MARKS = {"s": "strikethrough", "sup": "superscript", "sub": "subscript"}
_BLOCKS = ("pre", "blockquote", "div", "p", "li", "tr", "h1", "h2", "h3", "h4", "h5", "h6")
_MAX_DEPTH = 50


def read_page(text: str) -> Reading | None:
    """None when the text is some other page."""
    if not _MESSAGE.search(text):
        return None
    page = LexborHTMLParser(text)
    if not page.css_first(".history .message.default .date[title]"):
        return None
    name = _words(page.css_first(".page_header .text"))
    return read_chat_list([{"name": name, "messages": list(_entries(page))}], private=())


def group_folders(chat_list: str) -> Iterator[str]:
    """The folders of the chats that an account's `lists/chats.html` calls groups or channels."""
    for entry in LexborHTMLParser(chat_list).css("a.entry[href]"):
        folder = re.search(r"chats/chat_\d+/", entry.attributes["href"] or "")
        if folder and _words(entry.css_first(".info")) in _GROUPS:
            yield folder[0]


def _entries(page: LexborHTMLParser) -> Iterator[dict[str, Any]]:
    author = source = ""
    for position, node in enumerate(page.css(".history .message"), 1):
        number = (node.id or str(position)).removeprefix("message")
        if not (stamp := node.css_first(".date[title]")):
            if topic := _TOPIC.fullmatch(_words(node)):
                yield {"id": number, "action": "topic_created", "title": topic[1]}
            continue
        date = _DATE.match(stamp.attributes["title"] or "")
        # Names are not repeated in a run of messages.
        author = _words(node.css_first(".from_name:not(.forwarded *)")) or author
        if named := node.css_first(".forwarded .from_name"):
            source = " ".join(named.text(deep=False).split())
        reply = node.css_first(".reply_to a[href]")
        answers = [{"text": each.text(deep=False).strip(" \n-")} for each in node.css(".media_poll .answer")]
        yield {
            "id": number,
            "date": date and f"{date[3]}-{date[2]}-{date[1]}T{date[4]}",
            "from": author,
            "forwarded_from": source if node.css_first(".forwarded") else None,
            "reply_to_message_id": reply and (reply.attributes["href"] or "").rpartition("message")[2],
            "text": _pieces(text, 0) if (text := node.css_first(".text")) else "",
            "file_name": _words(node.css_first(".media_file .title")),
            "poll": {"question": _words(node.css_first(".media_poll .question")), "answers": answers},
        }


def _pieces(node: LexborNode, depth: int) -> list[Any]:
    pieces: list[Any] = []
    for child in node.iter(include_text=True):
        if child.is_text_node or depth > _MAX_DEPTH:
            pieces.append(child.text())
        elif child.tag == "br":
            pieces.append("\n")
        else:
            kind, link = _MARKS.get(child.tag or ""), child.attributes.get("href")
            piece = {"type": kind, "href": link, "text": _pieces(child, depth + 1)}
            pieces += ["\n", piece, "\n"] if child.tag in _BLOCKS else [piece]
    return pieces


def _words(node: LexborNode | None) -> str:
    return " ".join(node.text().split()) if node else ""
