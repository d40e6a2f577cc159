"""The services of the map that a question names, in whatever spelling or language."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from istok.rag.retrieval.lexical import Keywords
from istok.rag.retrieval.query import Query
from istok.rag.systems.system_map import Service
from istok.rag.text.terms import folded, stem, terms, token_terms, tokens

_LEAST_SHARE = 0.45
_SURE_SHARE = 0.65
# A name that is matched this much worse than the best one is taken for a chance resemblance.
_CLOSE_TO_BEST = 0.65
# An alias may be an everyday word, such as `app`.
_OF_AN_ALIAS = 0.8


def named_services(
    expansions: Iterable[Mapping[str, float]], services: Sequence[Service]
) -> list[tuple[Service, float]]:
    """Each with how much of its name the question holds, from 0 to 1, the surest first."""
    held: dict[str, float] = {}
    for others in expansions:
        for other, strength in others.items():
            held[other] = max(strength, held.get(other, 0.0))
    parts = _weighted_parts(tuple((service.name, *service.aliases) for service in services))

    def share(name: str) -> float:
        in_parts = sum(weight * held.get(part, 0.0) for part, weight in parts[name].items())
        return max([in_parts, *(held.get(whole, 0.0) for whole in token_terms(name)[:1])])

    shares = [
        (service, max([share(service.name), *(_OF_AN_ALIAS * share(each) for each in service.aliases)]))
        for service in services
    ]
    least = max([_LEAST_SHARE, *(_CLOSE_TO_BEST * each for _, each in shares)])
    return sorted((pair for pair in shares if pair[1] >= least), key=lambda pair: -pair[1])


def spelled_out(query: Query, keywords: Keywords, services: Sequence[Service]) -> list[Service]:
    """Those whose very names the question has, and then those that its other words name. Otherwise none.

    So `orders-api` does not also name `orders-worker`, nor `shop/db` the `db` of another repository.
    """
    written = set(re.findall(r"\w+(?:[-./]\w+)*", query.text.casefold()))
    exact = [service for service in services if service.name.casefold() in written]
    if not exact:
        return []
    used = set(terms(" ".join(service.name for service in exact)))
    rest = (others for term, others in keywords.expansions.items() if term not in used)
    return list(dict.fromkeys([*exact, *(service for service, _ in named_services(rest, services))]))


def full_names(keywords: Keywords, services: Sequence[Service]) -> dict[str, dict[str, float]]:
    """For each term that names a service, its full name: a table that has `cartservice` has no `cart`."""
    return {
        term: {
            whole: share
            for service, share in named_services([others], services)
            for whole in token_terms(service.name.rpartition("/")[2])[:1]
        }
        for term, others in keywords.expansions.items()
    }


def naming_words(query: Query, keywords: Keywords, services: Sequence[Service]) -> list[str]:
    """The question's words that name a service by themselves."""

    def names_one(token: str) -> bool:
        expansions = (keywords.expansions.get(term, {}) for term in token_terms(token))
        return any(share >= _SURE_SHARE for _, share in named_services(expansions, services))

    return [token for token in dict.fromkeys(tokens(query.text)) if names_one(token)]


def masked(text: str, names: Iterable[str], mask: str = "X") -> str:
    """The text with a mask for each run of the names. The classifier's examples have X."""
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return (
        re.sub(rf"(?<!\w)(?:{pattern})(?:\s+(?:{pattern}))*(?!\w)", lambda _: mask, folded(text))
        if pattern
        else text
    )


@lru_cache(maxsize=8)
def _weighted_parts(names: tuple[tuple[str, ...], ...]) -> Mapping[str, Mapping[str, float]]:
    """Each name's words, with weights that add up to 1. A word that many services share says little."""
    endings = Counter(own[0].lower()[-length:] for own in names for length in range(6, len(own[0]) - 1))
    words = {name: _words(name.lower(), endings) for own in names for name in own}
    users = Counter(word for own in names for word in {word for name in own for word in words[name]})
    weighted = {}
    for name, own in words.items():
        weights = {word: len(word) / users[word] ** 2 for word in own}
        weighted[name] = {word: weight / sum(weights.values()) for word, weight in weights.items()}
    return weighted


def _words(name: str, endings: Counter[str]) -> set[str]:
    """`cartservice` is two words where other names end in `service` too."""
    words = re.findall(r"[^\W_]+", name)
    if len(words) == 1:
        cuts = [cut for cut in range(2, len(name)) if endings[name[cut:]] > 1]
        if cut := max(cuts, key=lambda cut: endings[name[cut:]], default=0):
            words = [name[:cut], name[cut:]]
    return {stem(word) for word in words}
