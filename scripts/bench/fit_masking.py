"""Fit the weights by which the masker tells a secret from an ordinary word.

    uv run python -m scripts.bench.fit_masking [REPOSITORY...]

The lines in masking/ are filled with made-up values and shown to the masker. A logistic regression learns
from the words that it asks about. The repositories' words are further ordinary ones;
masking/repositories.txt names those that the shipped weights were fitted with.
"""

import base64
import json
import random
import re
import string
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from zxcvbn.frequency_lists import FREQUENCY_LISTS

from istok.rag.formats.dispatch import secrets_in
from istok.rag.readers import secret_cues
from istok.rag.readers.secret_values import MADE_UP
from istok.rag.readers.secret_words import Word
from istok.rag.readers.signatures import file_skip

SAMPLES = Path(__file__).with_name("masking")
WEIGHTS_FILE = Path(secret_cues.__file__).with_name("secret_weights.json")
# A word's features, and whether it is a secret.
Example = tuple[tuple[str, ...], bool]
_ROUNDS, _STEPS, _RIDGE, _LEAST_USES, _LEAST_WEIGHT = 80, 130, 3.0, 30, 0.1
# A secret that is left costs more than a word that is masked.
_SECRET_WEIGHT = 2
# The share of a word's features that is hidden at each step, so that no weight rests on one sample's wording.
_DROPOUT = 0.3
_SLOT = re.compile("⟨([^⟨⟩]*)⟩")
_LETTERS = string.ascii_letters + 2 * string.digits
_random = random.Random(1)


def sections(name: str) -> Iterator[tuple[list[str], str]]:
    for part in (SAMPLES / name).read_text(encoding="utf-8").split("\n@@@ ")[1:]:
        title, _, body = part.partition("\n")
        yield title.split(), body


def drawn(alphabet: str, shortest: int, longest: int) -> str:
    return "".join(_random.choices(alphabet, k=_random.randint(shortest, longest)))


def disguised(word: str) -> str:
    signs = {"a": "4@", "e": "3", "i": "1!", "o": "0", "s": "5$"}
    changed = "".join(
        _random.choice(signs[c]) if c in signs and _random.random() < 0.7 else c for c in word[1:]
    )
    return word[0] + changed + "1" * (changed == word[1:])


_NOUNS = [word for word in FREQUENCY_LISTS["passwords"][:4000] if word.isalpha() and len(word) > 3]
_NOUNS += [word for word in FREQUENCY_LISTS["english_wikipedia"][300:3000] if len(word) > 3]
_LISTS = {name: body.split() for [name], body in sections("values.txt")}
_MAKERS: dict[str, Callable[[], str]] = {
    "noun": lambda: _random.choice(_NOUNS),
    "leaked": lambda: _random.choice(FREQUENCY_LISTS["passwords"][:1500]),
    "leet": lambda: disguised(filled("⟨stem⟩")),
    "four": lambda: drawn(_LETTERS, 4, 4),
    "mixed": lambda: drawn(_LETTERS, 8, 16),
    "signs": lambda: (
        drawn(_LETTERS, 1, 5) + drawn("!#$%&*@^?", 1, 1) + drawn(_LETTERS + "!#$%&*@^_-+", 4, 12)
    ),
    "long": lambda: drawn(_LETTERS, 18, 44),
    "lower": lambda: drawn(string.ascii_lowercase + string.digits, 8, 14),
    "upper": lambda: drawn(string.ascii_uppercase + string.digits, 12, 22),
    "digits": lambda: drawn(string.digits, 6, 10),
    "hex": lambda: _random.randbytes(_random.choice((6, 8, 12, 16, 16, 20, 32))).hex(),
    "uuid": lambda: str(uuid.UUID(bytes=_random.randbytes(16))),
    "base64": lambda: base64.b64encode(_random.randbytes(_random.choice((16, 24, 32)))).decode(),
}


def filled(text: str) -> str:
    def value(slot: re.Match[str]) -> str:
        name = _random.choice(options := slot[1].split("|"))
        # Options are the names of lists only if all of them are.
        if not all({each, each.lower()} & {*_LISTS, *_MAKERS} for each in options):
            return name
        if name in _LISTS:
            return filled(_random.choice(_LISTS[name]))
        return _MAKERS[name]() if name in _MAKERS else filled(f"⟨{name.lower()}⟩").capitalize()

    while "⟨" in text:
        text = _SLOT.sub(value, text)
    return text


def document(name: str, cases: Sequence[str]) -> tuple[str, list[str]]:
    """The text, and the secrets in it."""
    lines = (("2025-02-03 10:14 " if name == "chat.txt" else "") + filled(case) for case in cases)
    text = re.sub("⟦(.*?)⟧", lambda slot: f"⟦{filled(f'⟨{slot[1]}⟩')}⟧", "\n".join(lines))
    text = "<?php\n" * name.endswith(".php") + text.replace("⏎", "\n").replace("␣", " ")
    return re.sub("[⟦⟧]", "", text), re.findall("⟦(.*?)⟧", text)


def documents(rounds: int, keeps: Callable[[str], bool] = bool) -> Iterator[tuple[str, str, list[str]]]:
    """Each case stands below up to two others, as a cue in a line above may be for something else."""
    cases: dict[tuple[str, ...], list[str]] = {}
    for names, body in (*sections("secrets.txt"), *sections("ordinary.txt")):
        cases.setdefault(tuple(names), []).extend(filter(keeps, body.splitlines()))
    for kinds, own in cases.items():
        for case in own * rounds:
            name = _random.choice(kinds)
            yield name, *document(name, [*_random.choices(own, k=_random.choice((0, 0, 1, 2))), case])


def asked(name: str, text: str, secrets: Collection[str] = ()) -> list[Example]:
    """What the masker asks about while it reads, when it is given the right answers."""
    examples: list[Example] = []
    features_of = secret_cues.Finder._features

    def answer(finder: secret_cues.Finder, word: Word, line: str, depth: int) -> list[str]:
        if not (features := features_of(finder, word, line, depth)):
            return []
        # A sign at a secret's end may be taken for punctuation.
        is_secret = any(word.text in secret and len(word.text) >= len(secret) - 2 for secret in secrets)
        if is_secret or not any(word.text in secret for secret in secrets):
            examples.append((tuple(features), is_secret))
        return ["secret"] * is_secret

    with (
        patch.object(secret_cues.Finder, "_features", answer),
        patch.object(secret_cues, "_WEIGHTS", {"secret": 1}),
    ):
        secrets_in(name, text)
    return examples


def of_samples(rounds: int = _ROUNDS, keeps: Callable[[str], bool] = bool) -> Iterator[Example]:
    for name, text, secrets in documents(rounds, keeps):
        yield from asked(name, text, secrets)


def of_repository(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.rglob("*")):
        is_wanted = path.is_file() and ".git" not in path.parts and not file_skip(path.name)
        if is_wanted and path.stat().st_size < 200_000 and b"\0" not in (data := path.read_bytes()):
            yield from asked(path.name, data.decode(errors="replace"))


def is_surely_ordinary(features: Sequence[str], weights: dict[str, float]) -> bool:
    """A repository has example passwords too. A word that may be one of them has no label."""
    is_held = {"key password", "key secret", "key option password"} & {*features}
    if is_held and features[0] not in ("text", "code") and "other code bare whole" not in features:
        return False
    return features[0] not in MADE_UP or sum(weights.get(feature, 0) for feature in features) < 0


def fit(examples: Collection[Example]) -> dict[str, float]:
    """A ridge regression by Adam, as there are too many features for Newton's method."""
    uses = Counter(feature for features, _ in examples for feature in features)
    index = {name: at for at, name in enumerate(sorted(name for name in uses if uses[name] >= _LEAST_USES))}
    cells = ((row, index[name]) for row, (names, _) in enumerate(examples) for name in names if name in index)
    rows, columns = np.fromiter(cells, (np.int32, 2)).T.copy()
    labels = np.array([is_secret for _, is_secret in examples])
    weights, mean, square = np.zeros((3, len(index)))
    chance = np.random.default_rng(1)
    for step in range(_STEPS):
        shown = (chance.random(len(rows), np.float32) > _DROPOUT) / (1 - _DROPOUT)
        chances = 1 / (1 + np.exp(-np.bincount(rows, weights[columns] * shown, len(labels)).clip(-30, 30)))
        errors = (chances - labels) * np.where(labels, _SECRET_WEIGHT, 1)
        slope = np.bincount(columns, errors[rows] * shown, len(index)) + _RIDGE * weights
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        weights -= 0.15 * (1 - step / _STEPS) * mean / (np.sqrt(square) + 1e-8)
    return {
        name: round(weights[at].item(), 2) for name, at in index.items() if abs(weights[at]) >= _LEAST_WEIGHT
    }


def main() -> None:
    examples = list(dict.fromkeys(of_samples()))
    first = fit(examples)
    real = dict.fromkeys(each for folder in sys.argv[1:] for each in of_repository(Path(folder)))
    weights = fit([*examples, *(each for each in real if is_surely_ordinary(each[0], first))])
    WEIGHTS_FILE.write_text(json.dumps(weights, ensure_ascii=False, indent=0) + "\n", "utf-8")
    print(f"{len(weights)} weights from {len(examples)} words of the samples and {len(real)} of repositories")


if __name__ == "__main__":
    main()
