import pytest

from istok.rag.formats.dispatch import read_file
from tests.support.office_files import lines_of, placed_lines

ESCAPED = "".join(f"\\'{byte:x}" for byte in "Привет".encode("cp1251"))


def rtf(body):
    return f"{{\\rtf1\\ansi{body}}}".encode("cp1251")


@pytest.mark.parametrize(
    "body",
    [
        rf"\ansicpg1251 {ESCAPED}",
        rf"\ansicpg1252{{\fonttbl{{\f1\fcharset204 Arial;}}}}\f1 {ESCAPED}",
        f" {ESCAPED}",
        r"\ansicpg1251 Привет",
        "".join(f"\\u{ord(letter)}?" for letter in "Привет"),
    ],
)
def test_cyrillic_in_every_spelling(body):
    assert lines_of("a.rtf", rtf(body + r"\par")) == ["Привет"]


def test_utf8_that_a_program_put_into_a_template():
    assert lines_of("a.rtf", r"{\rtf1\ansi\ansicpg1252 Привет \'e9 😀}".encode()) == ["Привет é 😀"]


def test_headings_and_cells_of_several_paragraphs():
    data = rtf(
        r"{\stylesheet{\s1\b heading 1;}}\pard\s1 Hosts\par\pard\intbl Name\cell Role\cell\row"
        r"\pard\intbl db\cell main\par base\cell\row\pard After\par\pard\outlinelevel1 More\par\pard End"
    )
    assert placed_lines("a.rtf", data) == [
        *((line, "section=Hosts") for line in ("Hosts", "Name | Role", "db | main base", "After")),
        *((line, "section=More") for line in ("More", "End")),
    ]


def test_notes_and_boxes_are_kept_and_deleted_text_and_pictures_are_not():
    link = r'{\field{\*\fldinst{HYPERLINK "http://localhost/"}}{\fldrslt{\ul link}}}'
    data = rtf(
        rf" Keep {{\deleted 7}}30{{\*\footnote\pard Net.\par}} days, {link} and {link}{{\pict\bin2 }}{{}}"
        r"{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt In a box.\par}}} \u-10179?\u-8704?\par"
    )
    shown = "link (http://localhost/)"
    assert lines_of("a.rtf", data) == [f"Keep 30[^1] days, {shown} and {shown} 😀", "[^1]: Net.", "In a box."]


def test_hidden_text_ends_where_it_is_switched_off():
    assert lines_of("a.rtf", rtf(r" Shown \v hidden\v0 again in C:\\v\par Next")) == [
        "Shown again in C:\\v",
        "Next",
    ]


def test_scripts_and_strokes_last_to_the_end_of_their_group_or_their_switch():
    body = r" {\striked1 8}\strike 7\strike0 900 10{\super 6} H\sub 2\nosupersub O m\up6 3\up0 ."
    assert lines_of("a.rtf", rtf(body)) == ["900 10^6 H_2O m^3."]


def test_an_equation_a_checkbox_and_a_comment():
    def box(state):
        return rf"{{\field{{\*\fldinst FORMCHECKBOX {{\*\formfield{{\fftype1{state}}}}}}}{{\fldrslt }}}}"

    body = r" {\mmath{\*\moMath{\mf{\mnum{\mr a+1}}{\mden{\mr b}}}}{\mmathPict{\pict 00}}} "
    body += box(r"\ffdefres1\ffres25") + box(r"\ffdefres1\ffres0")
    body += r"{\*\atnauthor Ann}\chatn{\*\annotation{\*\atndate 1}\pard Until May}"
    assert lines_of("a.rtf", rtf(body)) == ["((a+1)/b) [x][ ]", "(comment: Until May)"]


def test_merged_cells_fill_their_rows_and_columns():
    body = (
        r"\trowd\clvmgf\cellx100\cellx300\intbl Site\cell Duty\cell\row"
        r"\trowd\clvmrg\cellx100\cellx200\cellx300\cell Mon\cell Tue\cell\row"
        r"\trowd\cellx100\clmgf\cellx200\clmrg\cellx300 Depot\cell Ann\cell\cell\row"
    )
    assert lines_of("a.rtf", rtf(body)) == ["Site | Duty | Duty", "Site | Mon | Tue", "Depot | Ann | Ann"]


def test_a_file_cut_short_says_so():
    reading = read_file("a.rtf", rb"{\rtf1 First.\par {\b Sec")
    assert reading.chunks[0].text == "First.\n\nSec"
    assert reading.notes == ("the file is cut short: its end is missing",)
