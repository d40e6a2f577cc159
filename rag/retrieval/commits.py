"""The commits that answer a question about a change."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from istok.rag.base import KnowledgeBase
from istok.rag.store.access.scopes import named, scope_condition
from istok.rag.store.browsing import files_where
from istok.rag.store.documents import commits
from istok.rag.store.index.keywords import COMMIT_MARK, best_matches
from istok.rag.values import Document, Hit, Scope

_BY_KEYWORD = 12
_FILES = 3
_OF_A_FILE = 4
_TOKENS_READ = 96
_FOUND = 3
# The reranker's logit below which a commit is about something else.
_LEAST_SCORE = -2.0
# And how far it may be behind the best one.
_MARGIN = 3.0


def find_commits(
    base: KnowledgeBase, question: str, terms: Mapping[str, float], files: Sequence[Hit], scope: Scope
) -> list[Hit]:
    """The best few of those that hold the weighted `terms`, and of those that touched the closest `files`."""
    closest = list(dict.fromkeys(hit.document for hit in files if hit.chunk.kind != "commit"))[:_FILES]
    with base.database.reading() as connection:
        allowed = scope_condition(connection, Scope(allowed=scope.allowed))

        def history(file: Document) -> list[Hit]:
            touched = commits.touching(connection, [file.uri])
            return commits.newest_commits(connection, _OF_A_FILE, allowed, touched)

        within = scope_condition(connection, scope)
        for path in re.findall(r"[\w./-]+\.\w+", question)[:_FILES]:
            # A question that names a file is about that file's commits, whatever their messages say.
            namesakes = [each.document for each in files_where(connection, within, named(path))]
            if namesakes and (own := history(min(namesakes, key=lambda file: file.path.count("/")))):
                return own
        histories = [*map(history, closest)]
        marked = {COMMIT_MARK + term: weight for term, weight in terms.items()}
        ids = best_matches(connection, marked, within, _BY_KEYWORD)
        matches = commits.newest_commits(connection, _BY_KEYWORD, commits.among(ids)) if ids else []
    matches.sort(key=lambda hit: ids.index(int(hit.chunk_id)))
    candidates = list({hit.document.uri: hit for hit in chain(*histories, matches)}.values())
    if not candidates or not (reranker := base.encoders.reranker):
        return matches[:_FOUND]
    scores = reranker.score(question, [hit.chunk.text for hit in candidates], _TOKENS_READ)
    least = max(_LEAST_SCORE, max(scores) - _MARGIN)
    best_first = sorted(zip(scores, candidates, strict=True), key=lambda pair: -pair[0])
    return [replace(hit, score=score) for score, hit in best_first[:_FOUND] if score >= least]
