"""grep, read, outline, symbol and map over a stored base."""

import time
from contextlib import contextmanager

import pytest

from istok.config.errors import UsageError
from istok.rag.base import open_base
from istok.rag.navigation.files import outline, read
from istok.rag.navigation.grep import Pattern, grep, matching_lines, symbol
from istok.rag.navigation.services import service_map
from istok.rag.navigation.view import viewing
from istok.rag.values import Scope
from tests.support.entry_points import EXAMPLES, fill

pytestmark = pytest.mark.usefixtures("no_encoders")

STEPS = "".join(f"    total += weigh(parcel, 'stage number {n} of the long way')\n" for n in range(60))
FILLER = "".join(f"\n\ndef helper_{n}():\n" + f"    step({n}, 'one of many')\n" * 20 for n in range(4))
FILES = {
    "a_docs/guide.md": "# Guide\n\nCall ship_parcel.\n\n## Возвраты\n\nЗаказы возвращают за 14 дней.\n",
    "a_tests/test_ship.py": "def test_it():\n    ship_parcel(1)\n",
    "api/imports.py": f"from shop.ship import ship_parcel\n{FILLER}",
    "gen/ship_pb2.py": "def call():\n    ship_parcel(2)\n",
    "shop/orders.py": f"{FILLER}\n\nclass Order:\n    def close(self):\n        ship_parcel(self)\n",
    "shop/ship.py": f"{FILLER}\n\ndef ship_parcel(parcel):\n    total = 0\n{STEPS}    return total\n{FILLER}",
    "shop/cache.dat": b"\x00\x01\x02" * 100,
    "hr/pay.md": "The bonus for ship_parcel is 9000.\n",
}


@pytest.fixture
def folder(setup, no_encoders, base_of):
    return base_of(FILES)


@contextmanager
def view(**scope):
    with viewing(open_base(), Scope(**scope)) as opened:
        yield opened


def run(tool, *arguments, **scope):
    with view(**scope) as opened:
        return tool(opened, *arguments)


def lines(pattern, path="", **options):
    with view() as opened:
        return [(each.path, each.line) for each in matching_lines(opened, Pattern(pattern, **options), path)]


def paths(found):
    return [hit.document.path for hit in found.hits] + [
        each.path.removeprefix("kb/") for each in found.pointers
    ]


@pytest.mark.team
def test_grep_brings_working_code_before_imports_docs_tests_and_generated_code(folder):
    found = run(grep, "ship_parcel")
    assert paths(found)[:2] == ["shop/ship.py", "shop/orders.py"]
    assert paths(found)[-2:] == ["a_tests/test_ship.py", "gen/ship_pb2.py"]
    assert (found.note, len(found.hits)) == ("Matching passages: 7.", 4)
    assert str(found.pointers[-2]) == "kb/a_tests/test_ship.py:2 test_it"


def test_grep_counts_what_it_does_not_list(base_of):
    base_of({f"note{n}.md": f"A heron number {n}." for n in range(450)})
    found = run(grep, "heron")
    assert (len(found.hits), len(found.pointers), found.more) == (4, 30, 416)
    assert len(lines("heron")) == 450
    anew = found.beside({hit.chunk_id for hit in found.hits})
    assert (len({hit.chunk_id for hit in anew.hits}), len(anew.pointers)) == (8, 26)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        (r"^class \w+:$", "", [("kb/shop/orders.py", 95)]),
        (r"\bЗаказ\w+ возвр", "", [("kb/a_docs/guide.md", 7)]),
        (r"(?i)заказы", "*.md", [("kb/a_docs/guide.md", 7)]),
        (r"ship_parcel\(\d", "**/{gen,nothing}/*.py", [("kb/gen/ship_pb2.py", 2)]),
        (r"ship_parcel\(\d", "A_TES", [("kb/a_tests/test_ship.py", 2)]),
        (r"ship_parcel\(2", "kb/*_pb2*", [("kb/gen/ship_pb2.py", 2)]),
        (r"test_it\(\):\s+ship", "", []),
    ],
)
def test_a_pattern_matches_line_by_line_in_any_script(folder, pattern, path, expected):
    assert lines(pattern, path) == expected


def test_exact_text_needs_no_escapes(folder):
    assert lines("SHIP_parcel(1)", literal=True, ignore_case=True) == [("kb/a_tests/test_ship.py", 2)]


def test_a_pattern_that_would_backtrack_for_ever_is_quick(base_of):
    base_of({"a.txt": "a" * 1200})
    started = time.process_time()
    assert run(grep, "(a+)+b").note.startswith("No match.")
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        (grep, ["ship("], "backslash"),
        (grep, ["(?<=a)b"], "look-around"),
        (grep, [" "], "blank"),
        (grep, ["a" * 2000], "1000 characters"),
        (grep, ["a", "*a" * 20], "asterisks"),
        (read, ["shop/shipp.py"], "≈ kb/shop/ship.py"),
        (read, ["shop"], "is a folder"),
        (read, ["cache.dat"], "exists, but its text is not indexed: binary"),
        (read, ["a\0"], "blank"),
    ],
)
def test_a_bad_argument_says_what_to_do(folder, tool, arguments, words):
    with pytest.raises(UsageError, match=words):
        run(tool, *arguments)


@pytest.mark.team
@pytest.mark.parametrize("line", [97, 130, 157])
def test_a_function_that_is_split_over_chunks_comes_whole(folder, line):
    for found in (
        run(read, "ship.py", line),
        run(read, f"{folder.as_uri()}/shop/ship.py#L{line}"),
        run(symbol, "ship_parcel"),
    ):
        text = "\n".join(hit.chunk.text for hit in found.hits)
        assert text.startswith(f"def ship_parcel(parcel):\n    total = 0\n{STEPS}    return total")


def test_namesakes_are_listed_and_a_longer_path_chooses(base_of):
    base_of({"one/app.md": "First.", "two/app.md": "Second."})
    with pytest.raises(UsageError, match=r"kb/one/app\.md, kb/two/app\.md"):
        run(read, "app.md")
    assert run(read, "two/app.md").hits[0].chunk.text == "Second."


def test_a_big_folders_outline_starts_with_its_subfolders(base_of):
    deep = {f"src/zoo/main/java/{name}.md": name for name in "ab"}
    base_of({**{f"src/note{n}.md": f"Note {n}." for n in range(100)}, **deep})
    found = run(outline, "src")
    assert (str(found.pointers[0]), len(found.pointers), found.more) == (
        "kb/src/zoo/main/java/ (2 files)",
        80,
        21,
    )


def test_a_files_outline_is_its_symbols_or_headings_and_holds_no_text(folder):
    found = run(outline, "orders.py", 95)
    assert (found.hits, [*map(str, found.pointers)]) == (
        (),
        ["kb/shop/orders.py:95-97 Order", "kb/shop/orders.py:96-97 Order.close"],
    )
    assert run(outline, "guide.md").pointers[-1].label.startswith("Guide")
    assert "kb/shop/cache.dat (not indexed: binary)" in map(str, run(outline, "shop").pointers)


def test_symbol_gives_the_definition_and_then_the_uses(folder):
    assert list(dict.fromkeys(paths(run(symbol, "ship_parcel()"))))[:2] == ["shop/ship.py", "shop/orders.py"]
    assert "def close" in run(symbol, "Order.close").hits[0].chunk.text
    assert run(symbol, "ship_parce").note.startswith("No match.")


@pytest.mark.parametrize("limit", ["sources", "allowed"])
def test_a_path_outside_the_scope_looks_as_if_it_did_not_exist(folder, limit):
    scope = {limit: (f"{folder.as_uri()}/shop",)}

    def said(tool, *arguments):
        with pytest.raises(UsageError) as error:
            run(tool, *arguments, **scope)
        return str(error.value)

    for path in ("hr/pay.md", f"{folder.as_uri()}/hr/pay.md", "hr/pey.md"):
        assert {said(read, path), said(outline, path), said(grep, "a", path)} == {
            f"There is no “{path}” in the sources."
        }
    for found in (
        run(grep, "ship_parcel", **scope),
        run(symbol, "ship_parcel", **scope),
        run(outline, "", **scope),
    ):
        assert all(path.startswith("shop/") for path in paths(found))


def test_the_map_lists_the_services_and_then_ones_facts_with_their_chunks():
    fill(EXAMPLES)
    assert any(
        "service storefront" in each.label and "billing" in each.label for each in run(service_map).pointers
    )
    found = run(service_map, "billing")
    assert "called by storefront" in [each.label for each in found.pointers]
    assert found.hits
    assert run(service_map, "mars").note.startswith("No service is called that.")


def test_a_methods_uses_are_those_near_its_owner_or_its_interface(base_of):
    base_of(
        {
            "repo.go": "package a\n\nfunc (r *OrderRepo) Save(o Order) {\n\tr.db.Put(o)\n}\n",
            "port.go": "package a\n\ntype Keeper interface {\n\tSave(o Order)\n}\n",
            "direct.py": "def place(order_repo):\n    order_repo.Save(1)\n",
            "through.go": "package a\n\nfunc place(k Keeper) {\n\tk.Save(o)\n}\n",
            "picture.go": "package a\n\nfunc draw(image Image) {\n\timage.Save(path)\n}\n",
        }
    )
    found = run(symbol, "OrderRepo.Save")
    assert set(paths(found)) == {"repo.go", "port.go", "direct.py", "through.go"}
    assert "1 more do not seem to be OrderRepo's" in found.note
    assert "picture.go" in paths(run(symbol, "Save"))
