import json

import pytest

from istok.config.errors import ReadError
from tests.support.chunks import assert_faithful, chunks_of

KEYS = range(200)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps({"other": {"a": 1}, "app": {"env": {f"key{n}": n for n in KEYS}}}, indent=2)),
        ("a.yaml", "other:\n  a: 1\napp:\n  env:\n" + "".join(f"  - key{n}: {n}\n" for n in KEYS)),
        (
            "a.xml",
            "<app>\n <a/>\n <env>\n" + "".join(f"  <key>{n}</key>\n" for n in KEYS) + " </env>\n</app>",
        ),
        ("a.toml", "[other]\na = 1\n[app.env]\n" + "".join(f"key{n} = {n}\n" for n in KEYS)),
    ],
    ids=["json", "yaml", "xml", "toml"],
)
def test_a_chunk_of_data_is_headed_by_the_keys_above_it(name, text):
    chunks = chunks_of(name, text)
    assert chunks[-1].heading.replace(".", " > ") == "app > env"
    assert_faithful(text, chunks)


def test_json_on_one_line_is_cut_between_values():
    text = json.dumps([{"id": number} for number in range(2000)], separators=(",", ":"))
    chunks = chunks_of("a.json", text)
    assert all(chunk.text[-1] in ",}]" for chunk in chunks)
    assert_faithful(text, chunks)


def test_escaped_letters_can_be_searched_for():
    value = {"name": "Платежи 😀", "path": "C:\\u0431\n\x00"}
    assert chunks_of("a.json", json.dumps(value))[0].text == json.dumps(value, ensure_ascii=False)
    assert chunks_of("a.json", r'"\ud800"')[0].text == r'"\ud800"'
    assert chunks_of("a.xml", "<a>&#1076;&#x430; &#60;</a>")[0].text == "<a>да &#60;</a>"


def code_cell(source, *outputs):
    return {"cell_type": "code", "outputs": outputs, "source": source}


def test_a_notebook_gives_its_cells_and_text_output_at_their_lines():
    picture = {"data": {"image/png": "AAAA" * 500, "text/plain": ["<Figure size 640x480>"]}}
    cells = [
        {"cell_type": "markdown", "source": ["# Отчёт\n", "Revenue by month"]},
        code_cell(["# not a heading\n", "print(total)"], {"text": ["10%\r100%\n", "\x1b[1m4200\n"]}, picture),
        code_cell("fail()", {"ename": "KeyError", "evalue": "month", "traceback": ["noise"]}),
    ]
    text = json.dumps({"cells": cells}, indent=1)
    [chunk] = chunks_of("a.ipynb", text)
    places = dict(zip(chunk.text.split("\n"), chunk.places, strict=True))
    assert chunk.heading == "Отчёт"
    assert [line for line in places if line.strip("`")] == [
        *("# Отчёт", "Revenue by month", "# not a heading", "print(total)"),
        *("100%", "4200", "fail()", "KeyError: month"),
    ]
    for line in ("Revenue by month", "print(total)", "4200"):
        assert line in text.split("\n")[int(places[line][1:]) - 1]


def test_long_output_is_cut_short():
    cells = [code_cell("train()", {"text": [f"epoch {number}\n" for number in range(5000)]})]
    text = "\n".join(chunk.text for chunk in chunks_of("a.ipynb", json.dumps({"cells": cells})))
    assert "epoch 100\n" in text
    assert "epoch 1000" not in text


def test_a_notebook_of_format_3_is_read():
    notebook = {"worksheets": [{"cells": [{"cell_type": "code", "input": ["run()"]}]}]}
    assert "run()" in chunks_of("a.ipynb", json.dumps(notebook))[0].text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"cells": [\n<<<<<<< HEAD', "not valid JSON at line 2"),
        ("[1]", "not a Jupyter"),
        ('\\"' * 50_000, "line 1"),
    ],
    ids=["conflict", "other json", "unclosed string"],
)
def test_a_broken_notebook_is_reported(text, cause):
    with pytest.raises(ReadError, match=cause):
        chunks_of("a.ipynb", text)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("en_notebook.ipynb", "Code Cell Below"),
        ("en_utf16.csv", "Maple Leafs | TOR | 13"),
        ("ru_cp1251.csv", "Алексей | Петров | 15"),
        ("ru_cp1251.txt", "Тевтонского ордена"),
        ("telegram_export.json", "User3: Message without topic reference"),
    ],
)
def test_real_text_files_give_their_phrase(shared, name, phrase):
    assert any(phrase in chunk.text for chunk in chunks_of(name, (shared / "files" / name).read_bytes()))
