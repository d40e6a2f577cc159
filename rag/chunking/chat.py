"""Chat messages into sections: a reply follows what it answers, and cuts fall in the pauses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from istok.rag.chunking import cuts
from istok.rag.chunking.packing import Line, Section, keep_whole
from istok.rag.uris import encode

# An author's next message within this time goes on with the same thought.
_AFTERTHOUGHT_SECONDS = 180
# The cost of a cut after a pause of at least so many seconds. A night's pause invites one.
_PAUSE_COSTS = ((8 * 3600, -60), (3600, 0), (600, 40))
_NO_PAUSE_COST = 100
_INSIDE_THREAD_COST = 450


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    author: str
    # As the chat shows it, with no time zone.
    date: datetime | None
    text: str
    reply_to: str | None = None
    topic: str = ""


def chat_sections(chats: Mapping[str, Sequence[Message]]) -> Iterator[Section]:
    """A section for each topic of each chat. Chats come by name, their messages in the order of writing."""
    uses = Counter(number for messages in chats.values() for number in {message.id for message in messages})
    labels = _labels(chats)
    for name, messages in chats.items():
        topics: dict[str, list[Message]] = defaultdict(list)
        for message in messages:
            topics[message.topic].append(message)
        # Each chat may number its messages from 1, and a citation must still name one message.
        places = {
            message.id: _place(message, labels[name] if uses[message.id] > 1 else None)
            for message in messages
        }
        for topic, own in topics.items():
            yield Section(_topic_lines(own, places), " > ".join(filter(None, (name, topic))), "chat")


def _labels(names: Iterable[str]) -> dict[str, str]:
    """For each chat's name, a word that reads well in a uri and that no other chat has."""
    owners: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        label = "_".join(re.findall(r"[^\W_]+", name))
        while not label or label in owners:
            label = f"{label or 'chat'}_{number}"
        owners[label] = name
    return {name: label for label, name in owners.items()}


def _place(message: Message, chat: str | None) -> str:
    place = f"message_{encode(message.id.encode(errors='replace').decode())}"
    return f"{place}_in_{chat}" if chat else place


def _topic_lines(messages: Iterable[Message], places: Mapping[str, str]) -> list[Line]:
    lines: list[Line] = []
    above: Message | None = None
    for thread in _threads(messages):
        first = len(lines)
        for message in thread:
            if not message.text.strip():
                continue
            own = _message_lines(message, places[message.id])
            keep_whole(own)
            if above:
                own[0].cost_before += (
                    _INSIDE_THREAD_COST if len(lines) > first else _pause_cost(above, message)
                )
            lines += own
            above = message
    return lines


def _threads(messages: Iterable[Message]) -> list[Sequence[Message]]:
    threads: list[list[Message]] = []
    thread_of: dict[str | None, list[Message]] = {}
    above: Message | None = None
    for message in messages:
        thread = thread_of.get(message.reply_to)
        if thread is None and above and _is_afterthought(above, message):
            thread = thread_of[above.id]
        if thread is None:
            threads.append(thread := [])
        thread.append(message)
        thread_of[message.id] = thread
        above = message
    return list(threads)


def _is_afterthought(above: Message, message: Message) -> bool:
    return above.author == message.author and _pause(above, message) <= _AFTERTHOUGHT_SECONDS


def _pause_cost(above: Message, message: Message) -> int:
    pause = _pause(above, message)
    cost = next((cost for least, cost in _PAUSE_COSTS if pause >= least), _NO_PAUSE_COST)
    # What follows a question is likely its answer.
    return cost + (cuts.WORD if "?" in above.text[-80:] else 0)


def _pause(above: Message, message: Message) -> float:
    return abs((message.date - above.date).total_seconds()) if message.date and above.date else 0


def _message_lines(message: Message, place: str) -> list[Line]:
    date = f"{message.date:%Y-%m-%d %H:%M} " if message.date else ""
    text = f"{date}{' '.join(message.author.split())}: {message.text.strip()}"
    return [Line(line, place) for line in text.split("\n")]
