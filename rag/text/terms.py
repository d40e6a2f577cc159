"""Text as search terms: Russian and English stems, and identifiers both whole and split."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

# A word, or words joined as in `api.py`, `ERR_4017`, `x-request-id` and `v2.5.1`; also `C++` and `C#`.
_TOKEN = re.compile(r"\b[cCfF](?:\+\+|#)(?!\w)|\w+(?:[.\-]\w+)*")
_PART = re.compile(r"[A-ZА-Я]+(?![a-zа-я])|[A-ZА-Я]?[^\W\d_A-ZА-Я]+|\d+")
_CYRILLIC = re.compile("[а-я]")
# Stress marks, soft hyphens and zero-width characters; then Markdown's escapes, as in `ERR\_4017`.
_INVISIBLE = re.compile(r"[\u0300\u0301\u00ad\u200b-\u200d\ufeff]|\\(?=[_.\-])")
_LONGEST_TERM = 80
_WORD_LENGTHS = range(3, 31)
_VERB_LIKE_ENDS = tuple("влмнт")

_STOP_WORDS = """
a about also am an and any are as at be been being but by can could did do does doing for from had has have
he her here him his how i if in into is it its many may me might much must my of on or our please she should
so some such tell than that the their them then there these they this those to us was we were what when
where which who whom whose why will with would you your s t d ll m re ve
а бы был была были было быть в вам вас во вот вы где да для до его ее ей ему если есть еще же за зачем и из
или им их к как какая какие каким какими каких какого какое какой каком какому какую каков какова каково
каковы кем ко когда кого кому ком который которая которое которые которого которой котором которых кто куда
ли мне меня мы на над нам нас не нее него ней нем ним них но ну о об он она они оно от откуда по под
подскажи пожалуйста почему при про расскажи с скажи сколько со так такая такие такое такой там те тебя то
тот тут ты у уже чего чей чем чему что чтобы чье чья эта эти этих это этого этой этом этот эту я можно нужно
надо
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_PRONOUNS = """
he her him his it its she their them they this these those
его ее ей ему им их нее него ней нем нему ним ними них он она они оно там эта эти этих это этого
этой этом этот эту
"""
PRONOUNS = frozenset(_PRONOUNS.split())

_stemmers = {"russian": Stemmer.Stemmer("russian", 0), "english": Stemmer.Stemmer("english", 0)}
# A Snowball stemmer keeps its word in a buffer of its own.
_stemming = threading.Lock()
_WORD = re.compile(r"[A-Z]?[a-z][a-z0-9]*|[A-Z0-9]+(?![a-z])")
_NO_LETTER = re.compile(r"[\W_]+")


def plain(text: str) -> str:
    """`text` without the marks that change how a word is stored but not how it reads."""
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def folded(text: str) -> str:
    """Plain text with ё as е."""
    return plain(text).replace("ё", "е").replace("Ё", "Е")


def tokens(text: str) -> list[str]:
    """Words and whole identifiers, as written, with ё as е."""
    return _TOKEN.findall(folded(text))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """The stem of a lower-case word, by its script."""
    with _stemming:
        if not _CYRILLIC.search(word):
            return str(_stemmers["english"].stemWord(word))
        # Snowball takes «канал» for a verb and gives «кана», but «канал» for «каналы».
        # A second pass joins them.
        first = str(_stemmers["russian"].stemWord(word))
        return str(_stemmers["russian"].stemWord(first)) if first.endswith(_VERB_LIKE_ENDS) else first


@lru_cache(maxsize=200_000)
def token_terms(token: str) -> tuple[str, ...]:
    """A word's stem; for a compound, the whole of it first and then its pieces. Stop words give nothing."""
    whole = token.lower()
    if whole in STOP_WORDS and not (token.isupper() and len(token) > 1):
        return ()
    if whole.endswith(("+", "#")):
        return (whole,)
    parts = _PART.findall(token)
    # `IDs` and `APIs` are plurals, not camel case.
    if parts == [token] or re.fullmatch(r"[A-Z]+s", token):
        return (stem(whole)[:_LONGEST_TERM],)
    # `billing.get_invoice` must be found by `get_invoice` as well.
    segments = [segment.lower() for segment in re.split(r"[.\-]", token) if len(_PART.findall(segment)) > 1]
    stems = [stem(part.lower()) for part in parts if part.lower() not in STOP_WORDS]
    return tuple(dict.fromkeys(term[:_LONGEST_TERM] for term in (whole, *segments, *stems)))


def terms(text: str) -> list[str]:
    """Every term of `text` in order, with repeats."""
    return [term for token in tokens(text) for term in token_terms(token)]


def as_words(code: str) -> str:
    """Code with its identifiers taken apart and its signs left out, which an encoder reads better."""
    return " ".join(_PART.findall(code)).lower()


def words_of(text: str) -> set[str]:
    """The distinct words in lower case, with identifiers taken apart, and without stop words and scraps."""
    runs = set(re.findall(r"[^\W\d_]+", folded(text)))
    found = {part.lower() for run in runs for part in _PART.findall(run)}
    return {word for word in found if len(word) in _WORD_LENGTHS} - STOP_WORDS


def is_identifier(token: str) -> bool:
    """Whether a token is a name from code or a file system, which only an exact match can satisfy."""
    if not token.isascii():
        return bool(re.search(r"_|\.[a-z]{2,5}$", token))
    return bool(re.search(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]-?\d{2}|\w\w\.[A-Za-z]", token))


@lru_cache(maxsize=16384)
def name_key(name: str) -> str:
    """What `CartService`, `cart-service` and `cart_service` have in common."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFC", name)).casefold()


@lru_cache(maxsize=16384)
def name_words(name: str) -> tuple[str, ...]:
    """`kafka`, `topic`, `name` for `kafka.topicName` and for `KAFKA_TOPIC_NAME`."""
    return tuple(word.lower() for word in _WORD.findall(name))
