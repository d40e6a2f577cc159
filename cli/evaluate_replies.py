"""`istok eval` on a set of replies: each goes through the check that the settings choose."""

import asyncio
from pathlib import Path

from istok.agents.asking import last_of
from istok.agents.research import reviewed, reviewer_of
from istok.config.environment import current_settings
from istok.rag.answers.check.checking import Check
from istok.rag.encoders.loading import Encoders
from istok.rag.evaluation.replies import RepliesReport, Reply, read_replies, score_replies
from istok.rag.progress import tracked
from istok.rag.providers.retrying import Deadline
from istok.rag.values import Answer


def evaluate_replies(path: Path) -> RepliesReport:
    settings, name = current_settings(), path.resolve().name
    encoders, reviewer, replies = Encoders(settings), reviewer_of(settings), read_replies(path)

    async def checked(reply: Reply) -> Answer:
        check = Check(
            reply.question,
            reply.evidence,
            mode="rag",
            style=settings.ISTOK_STYLE,
            encoders=encoders,
            review=reviewer is not None,
            draft=reply.reply,
        )
        check.end_draft()
        deadline = Deadline(settings.ISTOK_QUESTION_TIMEOUT)
        return await last_of(reviewed(check, reviewer, deadline, model="given", stream=False), Answer)

    answers = [asyncio.run(checked(reply)) for reply in tracked(replies, name, "replies", fewest=0)]
    report = score_replies(name, replies, answers, review=reviewer is not None)
    return report.model_copy(update={"warnings": [*map(str, encoders.warnings), *report.warnings]})
