import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chunks import assert_faithful, chunks_of

MARKUP = st.sampled_from(
    [
        *("\n", "\n\n", " ", "\t", "\x0c", "\u2028", "\xa0", "Фраза. ", "word ", "x", "😀"),
        *(
            "\n# Title\n",
            "\n```\n",
            "\n- item",
            "\n> ",
            "\n---\n",
            "\nTitle\n=====\n",
            "::\n\n  ",
            "\n+---+\n",
        ),
        *("\n| a | b |\n|---|---|\n", "| 1 | 2 |\n", "\n==  ==\n", "\nname:\n  "),
        *("\ndef f():\n    ", "\nclass A {\n", "\nint f() {\n", "\n}\n", "\n// note\n", '"', "("),
    ]
)
ANY_WORD = st.text(st.characters(min_codepoint=32, exclude_categories=("Cs", "Cf", "Cc")), max_size=8)
RUNS = st.tuples(MARKUP | MARKUP | ANY_WORD, st.sampled_from([1, 1, 1, 3, 30, 200, 1600]))
TEXTS = st.lists(RUNS, min_size=5, max_size=30).map(
    lambda runs: "".join((piece * count)[:2500] for piece, count in runs)
)


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.py", "a.java", "a.sh", "a.yaml"])
@given(text=TEXTS, line_end=st.sampled_from(["\n", "\r\n", "\r"]))
def test_for_any_text_file_a_chunk_stands_on_its_lines(name, text, line_end):
    text += "\nA closing line keeps this a text, and longer than any that is guessed at." * 3
    assert_faithful(text, chunks_of(name, text.replace("\n", line_end)))
