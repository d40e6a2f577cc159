"""An answer's Markdown as HTML for the page. Raw HTML, links and images stay plain text."""

import re
from collections.abc import Collection

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

from istok.rag.answers.wording import WORDING

_SOURCE_LIST = re.compile(rf"^\*\*(?:{'|'.join(words.sources for words in WORDING.values())})\*\*$", re.M)
_MARKER = re.compile(r"\[([0-9]{1,3})\]")
# A file's name may hold brackets of its own: "report (1).pdf".
_ORIGIN = re.compile(r"\(источник: (?:[^()\n]|\([^()\n]*\))*\)")


def render_answer(text: str, cited: Collection[int] = ()) -> str:
    """The answer without its source list, which the page builds from the citations.

    The marker of each number in `cited` becomes a button.
    """
    body = _SOURCE_LIST.split(text, maxsplit=1)[0]
    return str(_markdown.render(body, {"cited": cited}))


def _marker(state: StateInline, silent: bool) -> bool:
    match = _MARKER.match(state.src, state.pos, state.posMax)
    if match is None or int(match[1]) not in state.env["cited"]:
        return False
    if not silent:
        label = f'<span class="bracket">[</span>{match[1]}<span class="bracket">]</span>'
        button = f'<button type="button" class="cite" data-n="{int(match[1])}">{label}</button>'
        state.push("html_inline", "", 0).content = button
    state.pos = match.end()
    return True


def _origin(state: StateInline, silent: bool) -> bool:
    """Sets `(источник: name)` apart, so that the page can tone it down."""
    match = _ORIGIN.match(state.src, state.pos, state.posMax)
    if match is None:
        return False
    if not silent:
        text = _markdown.renderInline(match[0][1:], state.env)
        state.push("html_inline", "", 0).content = f'<span class="origin">({text}</span>'
    state.pos = match.end()
    return True


def _align_by_class(state: StateCore) -> None:
    """The page's content security policy forbids `style` attributes."""
    for token in state.tokens:
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")


_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
_markdown.enable("table").disable(["link", "image", "autolink", "reference"])
_markdown.inline.add_terminator_char("(")
_markdown.inline.ruler.before("text", "marker", _marker)
_markdown.inline.ruler.before("text", "origin", _origin)
_markdown.core.ruler.push("align_by_class", _align_by_class)
