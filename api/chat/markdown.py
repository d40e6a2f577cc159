"""An answer's Markdown as HTML for the page. Raw HTML, links and images stay plain text."""

import re
from collections.abc import Collection

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

from istok.rag.answers.wording import SOURCE_LIST

_MARKER = re.compile(r"\[([0-9]{1,3})\]")
# A file's name may hold brackets of its own: "report (1).pdf".
_ORIGIN = re.compile(r"\(источник: (?:[^()\n]|\([^()\n]*\))*\)")


def render_answer(text: str, cited: Collection[int] = ()) -> str:
    """Without its source list, which the page builds itself. The markers in `cited` become buttons."""
    body = SOURCE_LIST.split(text, maxsplit=1)[0]
    return str(_markdown.render(body, {"cited": cited}))


def _reference(state: StateInline, silent: bool) -> bool:
    """`(источник: name)` is set apart too, so that the page can tone it down."""
    if (match := _MARKER.match(state.src, state.pos, state.posMax)) and int(match[1]) in state.env["cited"]:
        label = f'<span class="bracket">[</span>{match[1]}<span class="bracket">]</span>'
        html = f'<button type="button" class="cite" data-n="{int(match[1])}">{label}</button>'
    elif match := _ORIGIN.match(state.src, state.pos, state.posMax):
        html = f'<span class="origin">({_markdown.renderInline(match[0][1:], state.env)}</span>'
    else:
        return False
    if not silent:
        state.push("html_inline", "", 0).content = html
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
_markdown.inline.ruler.before("text", "reference", _reference)
_markdown.core.ruler.push("align_by_class", _align_by_class)
