"""An answer's text for another program's chat page: its sources become links, each with an annotation."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from istok.api.openai.schemas import Annotation, UrlCitation
from istok.config.notices import Wording
from istok.rag.answers.markup import code_span, inert
from istok.rag.answers.remarks import check_note, remarks_on, warnings_of
from istok.rag.answers.wording import WORDING
from istok.rag.text.language import Language
from istok.rag.values import Answer, Citation

_SOURCE_LIST = re.compile(rf"\n\n\*\*(?:{'|'.join(words.sources for words in WORDING.values())})\*\*\n\n")
# Outside code, an answer has no backticks and no bracketed numbers but its markers (see `markup`).
_CODE_OR_MARKER = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|\[([0-9]+)\]", re.DOTALL)


class LinkedText:
    """Markers are renumbered from 1 as they appear, since Open WebUI reads `[n]` as the n-th annotation."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._numbers: dict[int, int] = {}
        self._length = 0

    def add(self, piece: str) -> str:
        """The text to send for the next piece of an answer. A piece never ends within a statement."""
        text = _CODE_OR_MARKER.sub(
            lambda found: f"[{self._number(int(found[2]))}]" if found[2] else found[0],
            _SOURCE_LIST.split(piece, maxsplit=1)[0],
        )
        self._length += len(text)
        return text

    def finish(self, answer: Answer, notices: Sequence[Wording]) -> tuple[str, list[Annotation]]:
        """What follows the last piece: the kind of check, the source list and the warnings."""
        wording = WORDING[self._language]
        text = f"\n\n_{note}_" if (note := check_note(answer, self._language)) else ""
        text += "".join(f"\n\n{remark}" for remark in remarks_on(answer, self._language) if answer.found)
        text += f"\n\n**{wording.sources}**" if answer.citations else ""
        links: dict[str, UrlCitation] = {}
        for cited in sorted(answer.citations, key=lambda cited: self._number(cited.n)):
            n, url = self._number(cited.n), _address(cited)
            if url in links:
                # Open WebUI would merge the two. Browsers ignore what follows `:~:` in a fragment.
                url += f"{'' if '#' in url else '#'}:~:cite={n}"
            text += f"\n\n[{n}] "
            start = self._length + len(text)
            text += f"[{code_span(cited.uri)}]({url})"
            end = self._length + len(text)
            # A front end shows the title in place of the number, so the locator must tell passages apart.
            title = cited.source + "".join(cited.uri.partition("#")[1:])
            links[url] = UrlCitation(url=url, title=title, start_index=start, end_index=end)
        for notice in dict.fromkeys((*notices, *warnings_of(answer))):
            text += f"\n\n{wording.warning}: {inert(notice.text(self._language))}"
        return text, [Annotation(url_citation=link) for link in links.values()]

    def _number(self, n: int) -> int:
        return self._numbers.setdefault(n, len(self._numbers) + 1)


def _address(cited: Citation) -> str:
    """Its web page, or else its uri, with nothing left in it that Markdown could read."""
    return quote(cited.url or cited.uri, safe="%/:?#=&@+,")
