"""Which sentences or lines of the evidence answer a question, chosen without a model."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from istok.rag.answers.citations import Span
from istok.rag.answers.markup import LIST_MARK, inert
from istok.rag.answers.passages import LEANS_BACK, Passage, Statement, roots
from istok.rag.answers.quoting.expectations import kind_of_answer
from istok.rag.encoders.loading import Encoders
from istok.rag.text.terms import folded

_PASSAGES_READ = 3
_STATEMENTS_RERANKED = 16
# Scores are on the reranker's scale, where a few points part an answer from a mere neighbour.
_ALL_WORDS_SCORE = 4.0
_RIGHT_KIND_SCORE = 3.0
_LOWER_PASSAGE_PENALTY = 2.0
_CLOSE_SECOND = 4.0
_CLOSE_SECOND_BY_WORDS = 1.5
_WORDS_OF_A_SECOND_PASSAGE = 0.75
_SHORTEST_EXCERPT = 70
_SUBJECT_WORDS = 4
# What a word counts for when the passage's heading has it and the statement does not.
_OF_THE_HEADING = 0.6

_DEFINITION = re.compile(r"\b(?:def|class|func|function|fn|fun|interface|struct|type)\b|^\w[\w.]* *[:=]")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Neighbouring statements of one passage; `span` is narrower than they are if it had to be cut."""

    passage: Passage
    statements: tuple[Statement, ...]
    span: Span

    @property
    def text(self) -> str:
        return self.passage.text_of(self.span)


def _excerpt(passage: Passage, statements: Sequence[Statement]) -> Excerpt:
    return Excerpt(passage, tuple(statements), passage.span_of(statements))


def shown_length(statement: Statement) -> int:
    if statement.form == "row":
        return len(statement.reading)
    return len(statement.text) + 4 if statement.form == "code" else len(inert(statement.text))


class Finder:
    def __init__(self, question: str, passages: Sequence[Passage], encoders: Encoders) -> None:
        self._question = folded(question)
        self._passages = passages
        self._encoders = encoders
        self._kind = kind_of_answer(question)
        statements = [statement for passage in passages for statement in passage.statements]
        # A word that every sentence has tells none of them apart.
        self._weights = {
            word: math.log(1 + len(statements) / count)
            for word in roots(question)
            if (count := sum(word in statement.roots for statement in statements))
        }

    def answer(self, room: int, cost_of_another: int) -> list[Excerpt]:
        """The best excerpt for a one-fact question, and a close second if `room` characters hold it too."""
        ranked = self._ranked
        if not ranked:
            first = self._passages[0]
            return [Excerpt(first, (), Span(first.n, 0, min(room, len(first.hit.chunk.text))))]
        best_score, best = ranked[0]
        chosen = [self._grown(best, room)]
        is_chat = chosen[0].passage.hit.chunk.kind == "chat"
        closeness = _CLOSE_SECOND if self._encoders.reranker and not is_chat else _CLOSE_SECOND_BY_WORDS
        others = ranked[1:]
        if self._kind and best.form == "sentence" and not any(map(self._fit, chosen[0].statements)):
            # A quote with no date does not tell when, however well its words match.
            of_the_kind = [(best_score, each) for _, each in others if self._fit(each) > 0]
            others = [pair for pair in of_the_kind if pair[1].span.n == best.span.n] or others
        for score, statement in others:
            left = room - sum(self._length(excerpt) + cost_of_another for excerpt in chosen)
            if best_score - score > closeness or best.form != "sentence" or statement.form != "sentence":
                break
            if statement in chosen[0].statements or statement.reading == best.reading:
                continue
            if statement.span.n != best.span.n and not self._answers_too(statement, best):
                break
            if joined := self._joined(chosen[0], statement, room):
                return [joined]
            if left >= min(_SHORTEST_EXCERPT, shown_length(statement)):
                chosen.append(self._cut(statement, left))
            break
        return chosen

    def gist(self, passage: Passage, room: int) -> Excerpt | None:
        """What one passage of many has to say, by words alone: its best statement and those after it."""
        statements = [statement for statement in passage.statements if statement.form != "heading"]
        if not statements:
            return None
        if sum(map(shown_length, statements)) <= room:
            return _excerpt(passage, statements)
        best = max(statements, key=self._word_score)
        if shown_length(best) > room:
            return self._cut(best, room)
        return self._extended(best, room, statements[statements.index(best) + 1 :])

    def _answers_too(self, statement: Statement, best: Statement) -> bool:
        """Another passage that lacks some of the question is about something else."""
        asked = roots(self._question)
        held = asked & self._passages[statement.span.n - 1].roots
        # Word scores alone cannot tell when the best passage is in another language.
        is_on_topic = len(held) >= _WORDS_OF_A_SECOND_PASSAGE * len(asked)
        return is_on_topic and self._word_score(statement) >= self._word_score(best)

    def _word_score(self, statement: Statement) -> float:
        words = statement.roots | roots(self._antecedent(statement))
        titled = roots(self._passages[statement.span.n - 1].hit.chunk.heading)
        matched = sum(
            weight * max(word in words, _OF_THE_HEADING * (word in titled))
            for word, weight in self._weights.items()
        )
        return matched / (sum(self._weights.values()) or 1)

    @cached_property
    def _ranked(self) -> list[tuple[float, Statement]]:
        scores: dict[Statement, float] = {}
        for rank, passage in enumerate(self._passages[:_PASSAGES_READ]):
            lift = -_LOWER_PASSAGE_PENALTY * rank
            opened_by_heading = 0.0
            for statement in passage.statements:
                words = self._word_score(statement)
                if statement.form == "heading" or statement.text.endswith("?"):
                    # A heading or a question that matches is answered by what follows it.
                    opened_by_heading = words
                    continue
                scores[statement] = (
                    lift + _ALL_WORDS_SCORE * max(words, opened_by_heading) + self._fit(statement)
                )
                opened_by_heading = 0.0
        shortlist = sorted(scores, key=scores.__getitem__, reverse=True)[:_STATEMENTS_RERANKED]
        reranker = self._encoders.reranker
        if reranker and len(shortlist) > 1:
            readings = [self._in_context(statement) for statement in shortlist]
            for statement, logit in zip(
                shortlist, reranker.score(self._question, readings, 128), strict=True
            ):
                scores[statement] += logit
        return sorted(((scores[statement], statement) for statement in shortlist), key=lambda pair: -pair[0])

    def _antecedent(self, statement: Statement) -> str:
        """The start of the sentence before, if this one goes on with "it" or «он»."""
        statements = self._passages[statement.span.n - 1].statements
        index = statements.index(statement) if LEANS_BACK.match(statement.reading) else 0
        return " ".join(statements[index - 1].reading.split()[:_SUBJECT_WORDS]) if index else ""

    def _in_context(self, statement: Statement) -> str:
        passage = self._passages[statement.span.n - 1]
        index = passage.statements.index(statement)
        before = passage.statements[index - 1] if index else None
        asked = before.reading if before and before.text.endswith("?") else self._antecedent(statement)
        heading = passage.hit.chunk.heading.rpartition(" > ")[2]
        return ". ".join(filter(None, [heading, asked, statement.reading]))

    def _fit(self, statement: Statement) -> float:
        if statement.form == "code":
            says_little = len(statement.roots) < 2 or re.match(
                r"(?:import|from|using|package)\b", statement.text
            )
            # A document that states a fact in words is clearer than its example command.
            in_prose = not self._passages[statement.span.n - 1].is_code
            if says_little or (in_prose and self._kind):
                return -_RIGHT_KIND_SCORE
            return float(bool(_DEFINITION.search(statement.text)))
        if self._kind is None:
            return 0.0
        novel = " ".join(word for word in statement.reading.split() if word.strip(".,") not in self._question)
        looked_at = statement.reading if self._kind.startswith(" ") else f"x{novel}"
        return _RIGHT_KIND_SCORE * bool(re.search(self._kind, looked_at, re.IGNORECASE))

    def _length(self, excerpt: Excerpt) -> int:
        return len(inert(excerpt.text)) + 2

    def _grown(self, best: Statement, room: int) -> Excerpt:
        """`best` with the neighbours it cannot be understood without."""
        passage = self._passages[best.span.n - 1]
        if shown_length(best) > room:
            return self._cut(best, room)
        index = passage.statements.index(best)
        before, after = passage.statements[:index], passage.statements[index + 1 :]
        if best.form == "code" and passage.is_code:
            body = _body_of(passage, best, after)
            # A line inside a function means little without the function's name, or else its condition.
            for outer in _enclosing(passage, best, before):
                between = before[before.index(outer) + 1 :]
                grown = self._extended(outer, room - 12, [*between, best, *body], needed=best)
                if outer in grown.statements:
                    return grown
            return self._extended(best, room - 12, body)
        if best.form == "code":
            block = _while_same_block(after, best)
            if before and before[-1].text.endswith(":"):
                return self._extended(before[-1], room - 16, [best, *block], needed=best)
            return self._extended(best, room - 12, block)
        if best.text.rstrip("*_").endswith(":") and after:
            return self._extended(best, room - 16, _while_same_block(after, after[0]))
        leans_back = before and before[-1].form == "sentence" and LEANS_BACK.match(best.reading)
        if leans_back and best.form == "sentence":
            return self._extended(before[-1], room, [best], needed=best)
        return _excerpt(passage, [best])

    def _extended(
        self, first: Statement, room: int, following: Sequence[Statement], needed: Statement | None = None
    ) -> Excerpt:
        taken, length = [first], shown_length(first)
        for statement in following:
            length += shown_length(statement) + 1
            if length > room:
                break
            taken.append(statement)
        return _excerpt(
            self._passages[first.span.n - 1], taken if needed in (None, *taken) else [needed or first]
        )

    def _joined(self, excerpt: Excerpt, statement: Statement, room: int) -> Excerpt | None:
        passage = excerpt.passage
        if statement.span.n != passage.n or passage.hit.chunk.kind == "chat":
            return None
        span = passage.span_of([*excerpt.statements, statement])
        between = [each for each in passage.statements if span.start <= each.span.start < span.end]
        adjacent = len(between) == len(excerpt.statements) + 1
        return (
            _excerpt(passage, between) if adjacent and sum(map(shown_length, between)) + 2 <= room else None
        )

    def _cut(self, statement: Statement, room: int) -> Excerpt:
        """The statement, or the stretch of it that holds most of the question and of the kind of answer."""
        passage = self._passages[statement.span.n - 1]
        if shown_length(statement) <= room or statement.form == "row":
            return _excerpt(passage, [statement])
        words = list(re.finditer(r"\S+", statement.text))
        matches = [roots(word[0]) & self._weights.keys() for word in words]
        best: tuple[float, int, int] = (-1.0, 0, room - 2)
        for first, word in enumerate(words):
            inside = [
                index for index in range(first, len(words)) if words[index].end() - word.start() <= room - 2
            ]
            if not inside:
                continue
            end = words[inside[-1]].end()
            score = sum(self._weights[each] for each in set().union(*(matches[index] for index in inside)))
            score += 2 * bool(self._kind and re.search(self._kind, statement.text[word.start() : end], re.I))
            # Between equals, start where a clause does, and leave room after the last match for its answer.
            score += 0.5 * (first == 0 or words[first - 1][0][-1] in ",;:)")
            last_match = max((index for index in inside if matches[index]), default=first)
            score += 0.2 * min(inside[-1] - last_match, 8) + (end - word.start()) / room
            if score > best[0]:
                best = (score, word.start(), end)
        start = statement.span.start
        return Excerpt(passage, (statement,), Span(passage.n, start + best[1], start + best[2]))


def _while_same_block(statements: Sequence[Statement], like: Statement) -> list[Statement]:
    """The leading statements that belong to one code block, table or list with `like`."""
    block: list[Statement] = []
    for statement in statements:
        if statement.form != like.form or (
            block and like.form == "sentence" and not LIST_MARK.match(like.text)
        ):
            break
        block.append(statement)
    return block


def _indent(passage: Passage, line: Statement) -> int:
    return line.span.start - passage.hit.chunk.text.rfind("\n", 0, line.span.start) - 1


def _enclosing(passage: Passage, line: Statement, before: Sequence[Statement]) -> list[Statement]:
    """The lines that open the blocks around `line`, from its definition inwards."""
    outer: list[Statement] = []
    for each in reversed(before):
        if _indent(passage, each) < _indent(passage, outer[0] if outer else line):
            outer.insert(0, each)
            if _DEFINITION.search(each.text):
                break
    return outer


def _body_of(passage: Passage, line: Statement, after: Sequence[Statement]) -> list[Statement]:
    """The lines of code that `line` introduces, as a comment, a decorator or a definition does."""
    body: list[Statement] = []
    for following in after:
        introduces = (body[-1] if body else line).text.startswith(("@", "#", "//", "/*", "*"))
        is_inside = _indent(passage, following) > _indent(passage, line) or following.text[0] in ")]}"
        if not (introduces or is_inside):
            break
        body.append(following)
    return body
