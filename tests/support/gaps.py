"""Chats with refused and rated answers, written straight into the store."""

from datetime import timedelta

from istok.rag.base import open_base
from istok.rag.gaps.report import gap_report
from istok.rag.store.access.callers import Caller
from istok.rag.store.chats.sessions import Chats
from istok.rag.values import Answer


def chat_of(*questions, user="user1", answered=()):
    """Gives the chat's id and its answers' ids. Every question is refused but those in `answered`."""
    chats = Chats(open_base().database, Caller(user))
    chat = chats.create().id
    replies = [Answer(mode="rag", answer="The reply.", found=each in answered) for each in questions]
    return chat, [chats.record(chat, *pair, list).id for pair in zip(questions, replies, strict=True)]


def report(days=30, **options):
    return gap_report(open_base(), timedelta(days=days), **options)


def wordings(found):
    return [[" → ".join([*each.context, each.text]) for each in gap.questions] for gap in found.gaps]
