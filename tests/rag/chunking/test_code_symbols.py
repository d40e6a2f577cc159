import pytest

from istok.config import Settings
from istok.rag.chunking import symbols
from istok.rag.formats.dispatch import read_unparsed
from tests.support.chunks import assert_faithful, chunks_of

# In each, BODY is long enough for its function to stand alone, and two of them overflow a chunk.
LANGUAGES = {
    "py": "class Bill:\n    # Doc.\n    @cached\n    def total(self):\nBODY\n    def tax(self):\nBODY",
    "go": "package a\n// Doc.\nfunc (b *Bill[T]) total() {\nBODY}\nfunc (b Bill) tax() {\nBODY}",
    "java": "class Bill {\n/** Doc. */\n@Override\nint total() {\nBODY}\nint tax() {\nBODY}\n}",
    "js": "export class Bill {\n/** Doc. */\ntotal() {\nBODY}\ntax = () => {\nBODY}\n}",
    "mjs": "(function () {\n// Doc.\nBill.total = function () {\nBODY};\nBill.tax = () => {\nBODY};\n})();",
    "ts": "export class Bill {\n// Doc.\n@Get()\ntotal(): void {\nBODY}\nprivate tax() {\nBODY}\n}",
    "tsx": "export const Bill = {\n// Doc.\ntotal: () => {\nBODYreturn <b/>},\ntax() {\nBODY}\n};",
    "cpp": "// Doc.\ntemplate <class T>\nint *Bill<T>::total() {\nBODY}\nint &Bill::tax() {\nBODY}",
    "h": "#ifndef A\nclass Bill {\n/* Doc. */\nint total() {\nBODY}\nint tax() {\nBODY}\n};\n#endif",
    "cs": "namespace A {\nclass Bill {\n/// Doc.\n[Get]\nint total() {\nBODY}\nint tax() {\nBODY}\n}\n}",
    "rs": "impl<T> Pay for Bill<T> {\n/// Doc.\n#[inline]\nfn total() {\nBODY}\nfn tax() {\nBODY}\n}",
    "kt": "class Bill {\n/** Doc. */\n@Test\nfun total() {\nBODY}\nfun tax() {\nBODY}\n}\n",
    "php": "<?php\nclass Bill {\n/** Doc. */\n#[Get]\nfunction total() {\nBODY}\nfunction tax() {\nBODY}\n}",
}
BODY = "".join(f"        charge({number}, 'x');\n" for number in range(36))


@pytest.mark.parametrize("suffix", LANGUAGES)
def test_a_big_class_is_split_by_method_with_comments_and_decorators(suffix):
    text = LANGUAGES[suffix].replace("BODY", BODY)
    total, tax = chunks_of(f"bill.{suffix}", text)
    assert total.heading.split(", ")[-1] == "Bill.total"
    assert tax.heading == "Bill.tax"
    assert total.text.count("charge") == tax.text.count("charge") == 36
    assert total.kind == "code"
    assert_faithful(text, (total, tax))


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("a.c", "static int *one(void) {\nBODY}", "/* Doc. */\nint two(struct a *b) {\nBODY}"),
        ("a.py", "def one():\nBODY", "# Doc.\n@app.get('/')\nasync def two():\nBODY"),
        ("a.rs", "fn one() {\nBODY}", "/// Doc.\n/// More.\n#[test]\npub fn two() {\nBODY}"),
        ("a.ts", "function one() {\nBODY} // End.", "/** Doc. */\nexport const two = memo(() => {\nBODY});"),
    ],
)
def test_a_function_begins_at_its_doc_comment(name, first, second):
    one, two = (template.replace("BODY", BODY).rstrip() for template in (first, second))
    chunks = chunks_of(name, f"{one}\n{two}\n")
    assert [(chunk.heading, chunk.text) for chunk in chunks] == [("one", one), ("two", two)]


def test_small_neighbours_share_a_chunk_that_names_them():
    [chunk] = chunks_of("a.py", "import os\n\ndef один(): pass\n\nclass Two:\n    def a(self): pass\n")
    assert chunk.heading == "один, Two"


def test_every_part_of_a_long_function_has_its_name_and_no_other():
    short, *parts = chunks_of("a.py", f"def short(): pass\n\ndef long():\n{BODY * 4}")
    assert (short.heading, {part.heading for part in parts}) == ("short", {"long"})


def test_a_syntax_error_spares_the_functions_around_it():
    text = f"def one():\n{BODY}\nx = = 1\n\ndef two():\n{BODY}"
    assert [chunk.heading for chunk in chunks_of("a.py", text)] == ["one", "two"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("minified.js", "function a(b){return b+1};" * 2000),
        ("nested.js", "if (a) {\n" * 3000 + "}\n" * 3000),
        ("stairs.py", "".join(f"{' ' * depth}def f{depth}():\n" for depth in range(200))),
        ("cliff.py", "".join(f"{' ' * depth}if x:\n" for depth in range(700)) + " " * 700 + "f'{a}'"),
        ("operators.py", "/*\n" * 1000),
        ("blob.go", 'package a\nvar b = "' + "A" * 9000 + '"\n' + "// note\n" * 50),
    ],
    ids=lambda value: value[:12],
)
def test_awkward_code_gives_bounded_chunks(name, text):
    assert_faithful(text, chunks_of(name, text))


def test_a_run_of_bare_operators_never_reaches_the_parser():
    assert symbols.parse(".py", b"/*\n" * 600) is None
    assert symbols.parse(".py", b"# " + b"-" * 100) is not None


def test_code_that_cannot_be_parsed_in_time_is_cut_by_lines(monkeypatch):
    text = f"def one():\n{BODY}\ndef two():\n{BODY}"
    monkeypatch.setattr(symbols, "MAX_PARSE_SECONDS", 0)
    chunks = chunks_of("a.py", text)
    assert [(chunk.heading, chunk.text[:7]) for chunk in chunks] == [("", "def one"), ("", "def two")]
    assert read_unparsed("a.py", text.encode(), Settings()).chunks == chunks
    assert read_unparsed("a.pdf", b"%PDF-", Settings()) is None


@pytest.mark.parametrize("name", ["deploy.sh", "Dockerfile.prod", "ci/Makefile"])
def test_other_code_is_cut_at_its_outer_level(name):
    blocks = [f"# Step {number}.\nstep{number}() {{\n{BODY}}}" for number in range(3)]
    chunks = chunks_of(name, "\n".join(blocks))
    assert [(chunk.kind, chunk.text) for chunk in chunks] == [("code", block) for block in blocks]
