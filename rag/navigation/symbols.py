"""A name's definitions, and then its uses."""

import re
from collections.abc import Sequence

from istok.rag.chunking.roles import is_source
from istok.rag.facts import StoredFact
from istok.rag.navigation.findings import MAX_BROUGHT, Findings, Pointer
from istok.rag.navigation.grep import Pattern, best_matches, matching_chunks
from istok.rag.navigation.view import View, checked_argument
from istok.rag.store.browsing.contents import chunks_at
from istok.rag.store.index.map_facts import facts_named

_MOST_DEFINITIONS = 200
_LISTED_DEFINITIONS, _MOST_OWNERS = 15, 8


def definitions(view: View, name: str, path: str = "") -> list[StoredFact]:
    """Of `save` or `Owner.save`. A project's own code comes before its tests and generated code."""
    owner, own = _parts(name)
    found = facts_named(view.connection, "definition", [own], view.scope, _MOST_DEFINITIONS)
    if path.strip():
        inside = {file.document.uri for file in view.files(path)}
        found = [each for each in found if each.document.uri in inside]
    found = [each for each in found if each.fact.name == own] or found
    found = [each for each in found if owner and each.fact.owner.lower().endswith(owner.lower())] or found
    return sorted(found, key=lambda each: (not is_source(each), _is_bare(each)))


def uses_pattern(name: str) -> Pattern:
    """Any mention counts, since constants, types and settings are used without a call."""
    own = re.escape(_parts(name)[1])
    return Pattern(rf"(?:^|[^\pL\pN_]){own}(?:$|[^\pL\pN_])")


def symbol(view: View, name: str, path: str = "") -> Findings:
    defined = definitions(view, name, path)
    whole, owner = _whole(view, defined), _parts(name)[0]
    pattern = uses_pattern(defined[0].fact.name if defined else name)
    defining = {*whole, *(each.chunk_id for each in defined)}
    matching = matching_chunks(view, pattern, path)
    naming = {each: file for each, file in matching.items() if each not in defining}
    own = _near_owner(view, name, path, naming) if owner else naming
    uses = best_matches(view, pattern, own, defined[0].document.repository if defined and owner else "")
    if not (defined or naming):
        return Findings("No match. Try grep for a part of the name.")
    room, listed = MAX_BROUGHT - len(whole), [each for each in defined if each.chunk_id not in whole]
    pointers = [Pointer.to_definition(each, "defines") for each in listed[:_LISTED_DEFINITIONS]]
    pointers += [*map(Pointer.to, uses.hits[room:]), *uses.pointers]
    count = len(uses.hits) + len(uses.pointers) + uses.more
    note = f"Definitions: {len(defined) or 'none that a parser found'}. Other passages that name it: {count}."
    if others := len(naming) - len(own):
        note += f" {others} more do not seem to be {owner}'s: give the bare name to see them."
    hits = (*view.labelled(view.hits(whole)), *uses.hits[:room])
    return Findings(note, hits, tuple(pointers), uses.more + len(listed[_LISTED_DEFINITIONS:]))


def _near_owner(view: View, name: str, path: str, chunks: dict[int, str]) -> dict[int, str]:
    """A method's name is often a common word. Its users name its owner, or an interface that declares it."""
    owner, own = _parts(name)
    namesakes = definitions(view, own)
    declaring = (each.fact.owner for each in namesakes if each.fact.owner and _is_bare(each))
    owners = [*dict.fromkeys([owner, *declaring])][:_MOST_OWNERS]
    # `OrderRepo` is also `order_repo` and `orderRepo`.
    spelt = (re.sub("(?<=[a-z])(?=[A-Z])", "_?", re.escape(each)) for each in owners)
    pattern = Pattern("|".join(spelt), ignore_case=True)
    near = matching_chunks(view, pattern, path)
    files = {*near.values(), *filter(pattern.is_in, chunks.values())}
    # Where another owner defines the name, its own chunk must speak of this owner.
    others = {each.chunk_id for each in namesakes} - near.keys()
    return {each: file for each, file in chunks.items() if file in files and each not in others}


def _is_bare(stated: StoredFact) -> bool:
    """An interface's method is one line long, and its implementation says more."""
    return stated.fact.lines[0] == stated.fact.lines[1]


def _whole(view: View, defined: Sequence[StoredFact]) -> list[int]:
    """The chunks of the first definition, and of a second one if both leave room for a use."""
    ids: list[int] = []
    for each in defined[:2]:
        own = chunks_at(view.connection, each.document.uri, *each.fact.lines)
        if not ids:
            ids = own[: MAX_BROUGHT if each.fact.value == "function" else 2]
        elif len(ids) + len(own) < MAX_BROUGHT and is_source(each):
            ids += [chunk_id for chunk_id in own if chunk_id not in ids]
    return ids


def _parts(name: str) -> tuple[str, str]:
    *owners, own = re.split(r"\.|::|#|->", checked_argument("name", name).strip().removesuffix("()"))
    return "".join(owners[-1:]), own or name.strip()
