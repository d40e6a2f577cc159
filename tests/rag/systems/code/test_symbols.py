# The samples are code in other languages, which is clearer unwrapped.
# ruff: noqa: E501
import pytest

from istok.rag.chunking.symbols import GRAMMARS, parse
from istok.rag.systems.code.source import SourceFile
from tests.support.code_facts import facts_of

CARTS = {
    "cart.py": "class Cart:\n    items: list\n    def total(self):\n        return prices.add(self.items)",
    "cart.js": "class Cart {\n  items = [];\n  total() {\n    return prices.add(this.items); } }",
    "cart.ts": "class Cart {\n  constructor(private items: Item[], n: number) {}\n  total() {\n    prices.add(1); } }",
    "cart.tsx": "class Cart {\n  items: Item[];\n  total = () => {\n    return <b>{prices.add(1)}</b>; } }",
    "Cart.java": "class Cart {\n  List<Item> items;\n  int total(int n) {\n    return prices.add(items); } }",
    "Cart.kt": "class Cart(\n  val items: List<Item>) {\n  fun total(): Int {\n    return prices.add(items)\n  }\n}",
    "Cart.cs": "class Cart {\n  Item[] items { get; }\n  int total() {\n    return prices?.add(items); } }",
    "cart.go": "package a; type Cart struct {\n  items []Item }\nfunc (c *Cart) total() {\n  prices.add(c) }",
    "cart.php": "<?php class Cart {\n  private $items;\n  function total() {\n    return prices::add(1); } }",
    "cart.rs": "struct Cart {\n  items: Vec<Item> }\nimpl Cart { fn total(&self) {\n  prices::add(1); } }",
    "cart.cpp": "struct Cart {\n  Item *items; int total(); };\nint Cart::total() {\n  return prices->add(1); }",
    "cart.c": "typedef struct {\n  int items[8]; } Cart;\nint total(Cart *cart) {\n  return prices.add(1); }",
}


def fields_of(name, text):
    """Those of the first type, through which constants, settings and injected clients are found."""
    suffix, source = "." + name.split(".")[1], text.encode()
    file = SourceFile(parse(suffix, source), source, "a", GRAMMARS[suffix])
    return [field.name.rpartition(".")[2].lstrip("$") for field in file.definitions[0].fields]


def test_the_samples_cover_every_grammar():
    assert {GRAMMARS["." + name.split(".")[1]] for name in CARTS} == set(GRAMMARS.values())


@pytest.mark.parametrize("name", CARTS)
def test_a_type_its_method_and_the_call_in_it(name):
    found = {fact.name: fact for fact in facts_of("definition", name, CARTS[name])}
    owner = "" if name == "cart.c" else "Cart"
    assert (found["Cart"].value, fields_of(name, CARTS[name])) == ("type", ["items"])
    assert (found["total"].value, found["total"].owner, found["total"].line) == ("function", owner, 3)
    [call] = facts_of("call", name, CARTS[name])
    assert (call.name, call.value, call.line) == ("add", "prices", 4)
    assert call.owner == f"{owner}.total".lstrip(".")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "x = 1  # about x\n# Pays.\n@retry\ndef pay():\n    pass"),
        ("a.ts", "class A { x = 1; // about x\n/** Pays. */\n@Retry() @Log\npay() {\n} }"),
        ("A.java", "class A { int x; // about x\n/** Pays. */\n@Retry\nvoid pay() {\n} }"),
        ("a.rs", "const X: u8 = 1; // about x\n/// Pays.\n#[inline]\nfn pay() {\n}"),
    ],
)
def test_a_definition_spans_its_comment_and_annotations(name, text):
    [pay] = [fact for fact in facts_of("definition", name, text) if fact.name == "pay"]
    assert (pay.line, pay.lines) == (4, (2, 5))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("A.java", "record A(@NotBlank String city, int zip) { void f(int n) { int m; } }"),
        ("A.java", "enum A { city, zip }"),
        ("a.py", "class A:\n  def __init__(self, n):\n    self.city = m = n\n    self.zip = 1"),
        ("a.ts", "interface A { city: string; zip?: { inner: 1 }; f(n: number): void }"),
        ("a.ts", "type A = { city: string; zip: number; f(n: number): void }"),
        ("a.ts", "enum A { city, zip = 2 }"),
        ("a.go", "package a\ntype A struct { city, zip string }"),
        ("A.cs", "record A(string city, int zip);"),
        ("A.kt", "data class A(val city: String, var zip: Int = 1)"),
    ],
)
def test_a_types_fields(name, text):
    assert fields_of(name, text) == ["city", "zip"]


def test_javascript_functions_are_named_by_what_holds_them():
    text = """
        exports.pay = async () => { const ids = rows.map((row) => row.id); };
        const api = { refund() {} };
        Cart.prototype.clear = function () {};
    """
    found = [(fact.owner, fact.name) for fact in facts_of("definition", "a.js", text)]
    assert found == [("", "pay"), ("api", "refund"), ("Cart", "clear")]


def test_a_function_calls_a_thing_once_and_a_chain_is_cited_by_link():
    text = """
        class A { void f() {
          log.info(1); log.info(2);
          client.get()
            .retrieve(this::parse); }
          void g() { log.info(3); } }
    """
    found = {(fact.owner, fact.name, fact.line) for fact in facts_of("call", "A.java", text)}
    assert found == {
        ("A.f", "info", 2),
        ("A.f", "get", 3),
        ("A.f", "retrieve", 4),
        ("A.f", "parse", 4),
        ("A.g", "info", 5),
    }


def test_lines_are_counted_by_line_feeds_alone():
    [pay] = facts_of("definition", "a.py", "# é\u2028\x0c\r\nx = 1\r\ndef pay():\r\n    pass\r\n")
    assert (pay.line, pay.lines) == (3, (3, 4))
