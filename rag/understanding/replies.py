"""The fixed replies to a greeting, thanks, a request for help and an unknown command."""

from collections.abc import Sequence

from istok.rag.answers.markup import file_name
from istok.rag.answers.wording import WORDING
from istok.rag.base import KnowledgeBase
from istok.rag.text.language import Language
from istok.rag.understanding.contents import Contents, contents_of
from istok.rag.understanding.message import Message
from istok.rag.values import Answer

_MOST_NAMES = 12


def fixed_reply(
    base: KnowledgeBase, message: Message, *, in_chat: bool, languages: Sequence[Language] | None = None
) -> Answer:
    """`in_chat` means ADK's chat, which has commands."""
    kind = message.pleasantry
    contents = contents_of(base, message.scope) if kind == "help" else None
    blocks = []
    for language in languages or [message.language]:
        wording = WORDING[language]
        if kind is None:
            blocks += [wording.no_such_command.format(name=f"`{message.unknown_command}`"), wording.commands]
        else:
            blocks.append(wording.pleasantries[kind])
        if contents:
            blocks += [_listed(contents, language), *([wording.commands] if in_chat else [])]
    return Answer(mode="rag", answer="\n\n".join(blocks), found=False, pleasantry=kind)


def _listed(contents: Contents, language: Language) -> str:
    wording = WORDING[language]
    if not contents.documents:
        return wording.no_documents

    def joined(names: Sequence[str]) -> str:
        more = WORDING[language].and_more.format(count=len(names) - _MOST_NAMES)
        return ", ".join(names[:_MOST_NAMES]) + (more if len(names) > _MOST_NAMES else "")

    sources = contents.sources
    # The folders of many sources would be a wall of names.
    names = [
        file_name(name)
        + (f" ({joined([*map(file_name, folders)])})" if folders and len(sources) <= 3 else "")
        for name, folders in sources.items()
    ]
    sentences = [wording.documents.format(count=len(contents.documents), names=joined(names))]
    if services := [file_name(service.name) for service in contents.system_map.services]:
        sentences.append(wording.services.format(names=joined(services)))
    return " ".join(sentences)
