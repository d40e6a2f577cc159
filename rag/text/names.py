"""Names in code and configuration, compared whatever their letter case and punctuation."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[A-Z]?[a-z][a-z0-9]*|[A-Z0-9]+(?![a-z])")
_NO_LETTER = re.compile(r"[\W_]+")


@lru_cache(maxsize=16384)
def name_key(name: str) -> str:
    """What `CartService`, `cart-service` and `cart_service` have in common."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFC", name)).casefold()


@lru_cache(maxsize=16384)
def name_words(name: str) -> tuple[str, ...]:
    """`kafka`, `topic`, `name` for `kafka.topicName` and for `KAFKA_TOPIC_NAME`."""
    return tuple(word.lower() for word in _WORD.findall(name))
