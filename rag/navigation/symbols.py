"""A name's definitions, and then its uses."""

import re
from collections.abc import Sequence

from istok.rag.facts import StoredFact
from istok.rag.navigation.findings import MAX_BROUGHT, Findings, Pointer
from istok.rag.navigation.grep import Pattern, best_matches
from istok.rag.navigation.view import View, checked_argument
from istok.rag.store.index.map_facts import chunks_at, facts_named
from istok.rag.systems.roles import role_of_path

_MOST_DEFINITIONS = 200
_LISTED_DEFINITIONS = 15


def definitions(view: View, name: str, path: str = "") -> list[StoredFact]:
    """Of `save` or `Owner.save`. A project's own code comes before its tests and generated code."""
    owner, own = _parts(name)
    found = facts_named(view.connection, "definition", [own], view.scope, _MOST_DEFINITIONS)
    if path.strip():
        inside = {file.document.uri for file in view.files(path)}
        found = [each for each in found if each.document.uri in inside]
    found = [each for each in found if each.fact.name == own] or found
    found = [each for each in found if owner and each.fact.owner.lower().endswith(owner.lower())] or found
    # An interface's method is one line long, and its implementation says more.
    return sorted(
        found,
        key=lambda each: (
            role_of_path(each.document.path) != "source",
            each.fact.lines[0] == each.fact.lines[1],
        ),
    )


def uses_pattern(name: str) -> Pattern:
    """Any mention counts, since constants, types and settings are used without a call."""
    own = re.escape(_parts(name)[1])
    return Pattern(rf"(?:^|[^\pL\pN_]){own}(?:$|[^\pL\pN_])")


def symbol(view: View, name: str, path: str = "") -> Findings:
    defined = definitions(view, name, path)
    whole = _whole(view, defined)
    uses = best_matches(
        view,
        uses_pattern(defined[0].fact.name if defined else name),
        path,
        besides={str(each) for each in whole} | {str(each.chunk_id) for each in defined},
        # A method's bare name is often a common word, which other repositories use for other things.
        repository=defined[0].document.repository if defined and _parts(name)[0] else "",
    )
    if not (defined or uses.hits):
        return Findings("No match. Try grep for a part of the name.")
    room = MAX_BROUGHT - len(whole)
    listed = [each for each in defined if each.chunk_id not in whole]
    pointers = [
        *(
            Pointer(
                each.document.full_path,
                each.fact.lines,
                f"defines {each.fact.owner}.{each.fact.name}".replace(" .", " "),
                each.uri,
            )
            for each in listed[:_LISTED_DEFINITIONS]
        ),
        *map(Pointer.to, uses.hits[room:]),
        *uses.pointers,
    ]
    count = len(uses.hits) + len(uses.pointers) + uses.more
    return Findings(
        f"Definitions: {len(defined) or 'none that a parser found'}. Other passages that name it: {count}.",
        (*view.labelled(view.hits(whole)), *uses.hits[:room]),
        tuple(pointers),
        uses.more + len(listed[_LISTED_DEFINITIONS:]),
    )


def _whole(view: View, defined: Sequence[StoredFact]) -> list[int]:
    """The chunks of the first definition, and of a second one if both leave room for a use."""
    ids: list[int] = []
    for each in defined[:2]:
        own = chunks_at(view.connection, each.document.uri, *each.fact.lines)
        if not ids:
            ids = own[: MAX_BROUGHT if each.fact.value == "function" else 2]
        elif len(ids) + len(own) < MAX_BROUGHT and role_of_path(each.document.path) == "source":
            ids += [chunk_id for chunk_id in own if chunk_id not in ids]
    return ids


def _parts(name: str) -> tuple[str, str]:
    *owners, own = re.split(r"\.|::|#|->", checked_argument("name", name).strip().removesuffix("()"))
    return "".join(owners[-1:]), own or name.strip()
