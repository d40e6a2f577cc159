"""The check of one claim: which passages support it, or why none does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from istok.rag.answers.check import arithmetic
from istok.rag.answers.check.commands import UnsupportedError, check_code, find_route
from istok.rag.answers.check.conflicts import reverses_a_bound, says_the_opposite, swapped_name
from istok.rag.answers.check.literals import Claim, Exact, holds_name, holds_token, is_abbreviation
from istok.rag.answers.check.meaning import Meaning
from istok.rag.answers.check.misplaced import Values
from istok.rag.answers.check.quantities import Quantity, quantities
from istok.rag.answers.check.retellings import borrowed_value, lifts_a_prohibition
from istok.rag.answers.check.topics import Topics, shares_language, words_suffice
from istok.rag.answers.citations import Span
from istok.rag.answers.passages import Passage, Statement, roots
from istok.rag.encoders.loading import Encoders
from istok.rag.routes import routes_in
from istok.rag.text.terms import folded

_MOST_ALTERNATIVES = 3


class ContradictedError(UnsupportedError):
    """The sources say otherwise."""


@dataclass(frozen=True, slots=True)
class Support:
    spans: tuple[Span, ...]
    # It holds an example put together from the sources.
    composed: bool = False


class ClaimChecker:
    def __init__(self, question: str, passages: Sequence[Passage], encoders: Encoders) -> None:
        self._asked = quantities(folded(question))
        self._values = Values(passages)
        self._passages = passages
        self._asked_about = roots(question)
        self._meaning = Meaning(encoders)
        self._topics = Topics(self._meaning)
        self._roots = frozenset().union(*(passage.roots for passage in passages))

    def check(self, claim: Claim, cited: Sequence[Passage]) -> Support:
        """Raises UnsupportedError. Words are tried on every candidate before an encoder is tried on any."""
        failure: UnsupportedError | None = None
        undecided: list[tuple[list[Passage], Support]] = []
        for passages in self._candidates(claim, cited):
            try:
                support = self._literal_support(claim, passages)
            except UnsupportedError as error:
                failure = failure or error
                if isinstance(error, ContradictedError) and not undecided:
                    # Only a passage that has the claim's own words may overrule it.
                    failure = error
                continue
            if words_suffice(claim, passages):
                return self._narrowed(claim, passages, support, ())
            if not isinstance(failure, ContradictedError):
                undecided.append((passages, support))
        for passages, support in undecided:
            nearest = self._topics.nearest_statements(
                claim,
                passages,
                is_cited=set(passages) <= set(cited),
                is_anchored=_is_anchored(claim, passages),
            )
            if nearest is not None:
                self._check_retelling(claim, [*passages, *cited], nearest)
                return self._narrowed(claim, passages, support, nearest)
        # What another passage lacks is no reason to give when the cited one has every literal.
        if failure is None or (undecided and (not cited or undecided[0][0] == list(cited))):
            raise UnsupportedError("the sources do not say this")
        raise failure

    def _check_retelling(
        self, claim: Claim, passages: Sequence[Passage], nearest: Sequence[Statement]
    ) -> None:
        if value := borrowed_value(claim, passages, self._meaning):
            raise ContradictedError(f"the sources give {value.text.strip()} for something else")
        if nearest and lifts_a_prohibition(claim, nearest[0]):
            raise ContradictedError("the source says the opposite")

    def _candidates(self, claim: Claim, cited: Sequence[Passage]) -> Iterator[list[Passage]]:
        """What the model cited, then the passages that fit best, then as many as hold all its parts."""
        if cited:
            yield list(cited)
        held = {passage: self._parts_held(claim, passage) for passage in self._passages}
        # An identifier or a path says more about where a claim is from than a word does.
        weight = {p: len(parts) + sum(isinstance(part, Exact) for part in parts) for p, parts in held.items()}
        ranked = sorted(held, key=lambda passage: (-weight[passage], passage not in cited))
        foreign = [passage for passage in ranked if not shares_language(claim, [passage])]
        alternatives = [passage for passage in ranked[:_MOST_ALTERNATIVES] if held[passage]]
        alternatives += [] if alternatives else self._topics.nearest_passage(claim, foreign)
        yield from ([passage] for passage in alternatives if [passage] != list(cited))
        starts = [[p] for p in ranked[:_MOST_ALTERNATIVES] if not _are_numbers(held[p])]
        for first in [list(cited)] if cited else starts:
            if len(together := _completed(first, held, claim)) > len(first):
                yield together

    def _parts_held(self, claim: Claim, passage: Passage) -> set[object]:
        parts: set[object] = set(claim.roots & passage.roots)
        parts |= {("name", name) for name in claim.names if holds_name(passage.roots, name)}
        parts |= {each for each in claim.quantities if _quantity_support(each, claim, [passage]) is not None}
        for exact in claim.exact:
            try:
                if any(span.n == passage.n for span in self._exact_support(exact, claim, [passage]).spans):
                    parts.add(exact)
            except UnsupportedError:
                continue
        return parts

    def _literal_support(self, claim: Claim, passages: Sequence[Passage]) -> Support:
        found = [self._exact_support(exact, claim, passages) for exact in claim.exact]
        spans = [span for support in found for span in support.spans]
        given = [each for each in claim.quantities if _quantity_support(each, claim, passages)]
        worked_out = arithmetic.scaled_by_question(claim, given, self._asked)
        claim = replace(claim, quantities=tuple(each for each in claim.quantities if each not in worked_out))
        verified, derived = [], []
        for quantity in claim.quantities:
            if span := _quantity_support(quantity, claim, passages):
                verified.append(quantity)
                spans.append(span)
            else:
                derived.append(quantity)
        for quantity in derived:
            spans += self._derivation(quantity, claim, verified, passages)
            verified.append(quantity)
        for name in (name for name in claim.names if not is_abbreviation(name, claim.text)):
            # A name is spelt otherwise in another language, unless it is kept in its own script.
            is_borrowed = name.isascii() and claim.language == "ru"
            is_held = roots(name) & self._roots if is_borrowed else holds_name(self._roots, name)
            if not is_held and (is_borrowed or all(p.language == claim.language for p in passages)):
                raise UnsupportedError(f"the name {name} is not in the sources")
        misplaced = self._values.misplaced(claim, passages)
        if misplaced and not arithmetic.counted_in(misplaced, claim, passages, self._passages):
            raise ContradictedError(f"the sources give {misplaced.text.strip()} for something else")
        if says_the_opposite(claim, passages) or reverses_a_bound(claim, passages):
            raise ContradictedError("the source says the opposite")
        if swapped := swapped_name(claim, passages, self._passages):
            raise ContradictedError(f"the source says this of another name than {swapped}")
        return Support(tuple(spans), any(support.composed for support in found))

    def _exact_support(self, exact: Exact, claim: Claim, passages: Sequence[Passage]) -> Support:
        # A route's prefix and a request's fields are often declared in another chunk than the route.
        widened = [*passages, *(passage for passage in self._passages if passage not in passages)]
        if exact.kind == "command" or (exact.kind == "path" and exact.method):
            if exact.kind == "command":
                code = check_code(exact.text, "", widened if exact.text.startswith("curl") else passages)
                return Support(code.spans, code.composed)
            return Support((find_route(exact.text, exact.method, widened),))
        for passage in sorted(passages, key=lambda passage: -len(claim.roots & passage.roots)):
            if holds_token(passage.text, exact.text) or _is_qualified_name(exact, passage):
                last_part = exact.text.rpartition(".")[2]
                holders = [each for each in passage.statements if holds_token(each.reading, exact.text)]
                holders = holders or [
                    each for each in passage.statements if holds_token(each.reading, last_part)
                ]
                return Support((passage.span_of(_closest(claim, holders or passage.statements)),))
        if exact.kind == "path" or (exact.kind == "identifier" and "/" in exact.text):
            return Support((find_route(exact.text, "", widened),))
        for passage in passages:
            if route := next((each for each in routes_in(passage.text) if exact.text in each.methods), None):
                return Support((find_route(route.path, exact.text, [passage]),))
        raise UnsupportedError(f"`{exact.text}` is not in the cited sources")

    def _derivation(
        self, quantity: Quantity, claim: Claim, verified: Sequence[Quantity], passages: Sequence[Passage]
    ) -> list[Span]:
        words = roots(f"{claim.text} {claim.subject}")
        valued = [each for p in passages for each in p.statements if each.quantities]
        if shares_language(claim, passages):
            # In "B is 160 cheaper", the row of A is named by the question alone.
            asked = words | self._asked_about
            valued = [each for each in valued if each.roots & (asked if each.form == "row" else words)]
        about = sorted(valued, key=lambda statement: -len(words & statement.roots))
        used = arithmetic.computed_from(quantity, claim, verified, about[:4])
        if used is not None:
            return [statement.span for statement in used]
        if counted := arithmetic.counted_in(quantity, claim, passages, self._passages):
            return [passage.span_of([]) for passage in counted]
        raise UnsupportedError(f"{quantity.text.strip()} is not in the cited sources")

    def _narrowed(
        self, claim: Claim, passages: Sequence[Passage], support: Support, nearest: Sequence[Statement]
    ) -> Support:
        """Add the statements that hold the claim's words. A cited passage that holds nothing is dropped."""
        spans = [*support.spans, *(statement.span for statement in nearest)]
        statements = [statement for passage in passages for statement in passage.statements]
        taken = [each for each in statements if any(_overlap(each.span, span) for span in spans)]
        missing = claim.roots.difference(*(statement.roots for statement in taken))
        while statements and missing:
            best = max(statements, key=lambda each: (len(missing & each.roots), each.form != "heading"))
            if len(missing & best.roots) < (2 if spans else 1):
                break
            spans.append(best.span)
            missing -= best.roots
        for passage in passages:
            closest = _closest(claim, passage.statements)
            agrees = closest and len(claim.roots & closest[0].roots) >= max(1, 0.6 * len(claim.roots))
            holds_values = all(_quantity_support(each, claim, [passage]) for each in claim.quantities)
            is_named = (
                any(holds_name(passage.label_roots, name) for name in claim.names) and len(passages) > 1
            )
            if all(span.n != passage.n for span in spans) and (
                (holds_values and (agrees or is_named)) or not spans
            ):
                spans.append(passage.span_of(closest))
        return Support(tuple(spans), support.composed)


def _completed(first: Sequence[Passage], held: Mapping[Passage, set[object]], claim: Claim) -> list[Passage]:
    """`first`, and the passages that hold the parts of the claim which it lacks."""
    together = list(first)
    while True:
        covered = set().union(*(held[passage] for passage in together))
        documents = {passage.hit.document for passage in together}
        news = {
            passage: (len(parts - covered), passage.hit.document in documents)
            for passage, parts in held.items()
            if len(parts - covered) >= 3 or not parts - covered <= claim.roots
            if passage.hit.document in documents or not _are_numbers(parts)
        }
        if not news:
            return together
        together.append(max(news, key=news.__getitem__))


def _are_numbers(parts: set[object]) -> bool:
    """Any number is in some passage, so numbers alone are no reason to bring a document in."""
    return all(isinstance(part, Quantity) for part in parts)


def _overlap(one: Span, other: Span) -> bool:
    return one.n == other.n and one.start < other.end and other.start < one.end


def _closest(claim: Claim, statements: Sequence[Statement]) -> list[Statement]:
    words = roots(f"{claim.text} {claim.subject}")
    return sorted(statements, key=lambda each: (-len(words & each.roots), each.form == "heading"))[:1]


def _is_qualified_name(exact: Exact, passage: Passage) -> bool:
    """`billing.Invoice.total` is written nowhere, but the file, the class and the method are."""
    parts = exact.text.split(".")
    is_file = re.fullmatch(
        r"py|js|ts|go|java|md|txt|json|ya?ml|toml|ini|cfg|conf|sh|com|org|ru|io", parts[-1]
    )
    return (
        passage.is_code
        and len(parts) > 1
        and not is_file
        and all(holds_token(passage.text, p) for p in parts)
    )


def _quantity_support(claimed: Quantity, claim: Claim, passages: Sequence[Passage]) -> Span | None:
    def matches(given: Quantity, passage: Passage, text: str = "") -> bool:
        # "June 3" vouches for a 3 only where the claim speaks of a date.
        if _is_date(given) and not claimed.keys & given.keys and not any(map(_is_date, claim.quantities)):
            return False
        # "One of the parts" does not vouch for every 1, nor "2%" for "2 servers".
        noun = arithmetic.counted_noun(claimed, claim.prose)
        is_loose = given.figurative if not given.measure else bool(noun) and not claimed.measure
        is_near = noun & roots(text[max(0, given.start - 40) : given.end + 40])
        if is_loose and not is_near and shares_language(claim, [passage]):
            return False
        return arithmetic.is_same(claimed, given) or (
            passage.is_code and arithmetic.is_converted(claimed, given)
        )

    holders = [
        statement
        for passage in passages
        for statement in passage.statements
        if any(matches(given, passage, statement.reading) for given in statement.quantities)
    ]
    if holders:
        return _closest(claim, holders)[0].span
    labelled = (
        passage for passage in passages if any(matches(given, passage) for given in passage.quantities)
    )
    return next((passage.span_of(_closest(claim, passage.statements)) for passage in labelled), None)


def _is_date(quantity: Quantity) -> bool:
    return any(key.startswith(("date", "month")) for key in quantity.keys)


def _is_anchored(claim: Claim, passages: Sequence[Passage]) -> bool:
    """Whether the claim, or the item above it, has an identifier, a number or a name of the passages."""
    return (
        bool(claim.exact)
        or bool(claim.quantities)
        or any(holds_name(passage.roots, name) for passage in passages for name in claim.names)
        or any(roots(claim.subject) & passage.roots for passage in passages)
    )
