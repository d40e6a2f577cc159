import pytest

from tests.support.chunks import chunks_of

TABLE = "Сервис | Владелец | Цена\nbilling | Платежи, касса | 1,5\nauth | ИБ | 2,5"
COMMAS = 'Сервис,Владелец,Цена\nbilling,"Платежи, касса","1,5"\nauth,ИБ,"2,5"\n'
SEMICOLONS = TABLE.replace(" | ", ";")
ROWS = "".join(f"service{number},{number},{number + 1},{number + 2},9\n" for number in range(100))


@pytest.mark.parametrize(
    "content",
    [
        COMMAS,
        COMMAS.encode("utf-8-sig"),
        COMMAS.replace(',"', ', "'),
        SEMICOLONS.replace("\n", "\r\n").encode("cp1251"),
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace("\n", ";;\n;;;;\n\n"),
        "\n".join(f";{line}" for line in SEMICOLONS.split("\n")),
        TABLE.replace(" | ", "\t").encode("utf-16"),
        TABLE,
    ],
    ids=["commas", "bom", "spaces", "semicolons", "hint", "empty rows", "empty column", "tabs", "pipes"],
)
def test_a_table_reads_the_same_however_it_was_saved(content):
    assert [(chunk.text, chunk.kind) for chunk in chunks_of("a.csv", content)] == [(TABLE, "table")]


def test_a_row_is_cited_by_the_line_on_which_it_begins():
    [chunk] = chunks_of("a.csv", 'name,note\n\na,"two\nlines"\nb,"say ""hi"""\n')
    assert chunk.text == 'name | note\na | two lines\nb | say "hi"'
    assert chunk.places == ("L1", "L3", "L5")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ('"unclosed,1', '"unclosed | 1'),
        ('"Ромашка" ООО,"1,5"', '"Ромашка" ООО | 1,5'),
        (r'"say \"hi\", twice",1', 'say "hi", twice | 1'),
        ('="007",1', "007 | 1"),
        ("a | b,1", r"a \| b | 1"),
    ],
)
def test_an_odd_cell_harms_no_other(row, expected):
    [chunk] = chunks_of("a.csv", f"name,count\n{row}\nlast,2\n")
    assert chunk.text == f"name | count\n{expected}\nlast | 2"


def test_one_column_of_decimals_is_not_split():
    assert chunks_of("a.csv", "цена\n1,5\n2,25\n")[0].text == "цена\n1,5\n2,25"


@pytest.mark.parametrize(
    ("top", "header", "heading"),
    [
        ("name,a,b,c,d\n", "name | a | b | c | d", ""),
        ("Prices,,,,\nExported:,2024-01-10\n\nname,a,b,c,d\n", "name | a | b | c | d", "Prices"),
        (",2021,2022,2023,2024\n", " | 2021 | 2022 | 2023 | 2024", ""),
        ("name,Plan,,Fact,\n,Q1,Q2,Q1,Q2\n", "name | Plan |  | Fact\n | Q1 | Q2 | Q1 | Q2", ""),
        (
            "name,Plan,Plan,Fact,Fact\nname,Q1,Q2,Q1,Q2\n",
            "name | Plan | Plan | Fact | Fact\nname | Q1 | Q2 | Q1 | Q2",
            "",
        ),
        ("name,a\n", "name | a", ""),
    ],
    ids=["plain", "titles", "years", "two rows", "merged cells", "short"],
)
def test_the_header_is_found_and_repeated(top, header, heading):
    last = chunks_of("a.csv", top + ROWS)[-1]
    assert last.text.split("\n")[: last.header_lines] == header.split("\n")
    assert last.heading == heading


def test_a_row_of_numbers_is_no_header():
    assert chunks_of("a.csv", ROWS.replace("service", ""))[-1].header_lines == 0


def test_a_second_table_has_its_own_title_and_header():
    chunks = chunks_of("a.csv", f"team,size\nops,3\npay,5\n\nPorts\n\nname,a,b,c,d\n{ROWS}")
    assert chunks[0].text == "team | size\nops | 3\npay | 5"
    assert (chunks[-1].heading, chunks[-1].text.split("\n")[0]) == ("Ports", "name | a | b | c | d")


def test_groups_of_rows_stay_one_table():
    assert len(chunks_of("a.csv", "team,size\nops,3\npay,5\n\nRemote\nweb,n/a\napp,2\n")) == 1
