"""Where a passage of prose starts to say something."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_MARKDOWN = MarkdownIt().enable("table")


def first_paragraph(text: str) -> tuple[int, int] | None:
    """Its offsets. Headings, badges, links by themselves and HTML are no paragraph; a list may be one."""
    for node in SyntaxTreeNode(_MARKDOWN.parse(text)).children:
        inlines = (each for each in node.walk() if each.type == "inline")
        words = "".join(part.content for each in inlines for part in each.children if part.type == "text")
        # A badge whose address is defined further down is left as text by the parser.
        is_prose = sum(map(str.isalpha, words)) > 2 and not words.startswith(("[![", "!["))
        if node.type not in ("heading", "table") and node.map and is_prose:
            lines = text.split("\n")
            start = sum(len(line) + 1 for line in lines[: node.map[0]])
            return start, len("\n".join(lines[: node.map[1]]).rstrip())
    return None
