"""Reading a text as a file, and the checks that hold for every file cited by line."""

from istok.rag.formats.dispatch import read_file
from istok.rag.limits import MAX_CHUNK_CHARS


def chunks_of(name, content):
    return read_file(name, content if isinstance(content, bytes) else content.encode()).chunks


def own_text(chunk):
    return chunk.text.split("\n", chunk.header_lines)[-1]


def sentences(count, word="Sentence"):
    return " ".join(f"{word} {number} says a little about the billing service." for number in range(count))


def assert_faithful(text, chunks):
    """Chunks are bounded, stand on the lines that they name, and together hold all of the text, once."""
    lines = text.split("\n")
    for chunk in chunks:
        assert 0 < len(chunk.text) <= MAX_CHUNK_CHARS
        assert len(chunk.places) == chunk.text.count("\n") + 1
        numbers = [int(place.removeprefix("L")) for place in chunk.places[chunk.header_lines :]]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert own_text(chunk) in "\n".join(lines[numbers[0] - 1 : numbers[-1]])
    assert "".join("".join(map(own_text, chunks)).split()) == "".join(text.split())
