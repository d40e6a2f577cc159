import pptx
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.support.office_files import lines_of, parts_of, placed_lines, saved, zipped

BOX = (0, 0, 900_000, 900_000)


def deck_and_slide():
    deck = pptx.Presentation()
    return deck, deck.slides.add_slide(deck.slide_layouts[5])


def test_groups_tables_and_notes_are_cited_at_their_slide_in_shown_order():
    deck, slide = deck_and_slide()
    slide.shapes.title.text = "Сроки"
    slide.shapes.add_group_shape().shapes.add_group_shape().shapes.add_textbox(*BOX).text = "In a group"
    table = slide.shapes.add_table(3, 2, *BOX).table
    for cell, text in zip(table.iter_cells(), ["Team", "Host", "Pay", "db1", "", "db2"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    slide.notes_slide.notes_text_frame.text = "Say this aloud"
    deck.slides.add_slide(deck.slide_layouts[6])
    order = deck.element.sldIdLst
    order.insert(0, order[1])
    lines = ["Сроки", "In a group", "Team | Host", "Pay | db1", "Pay | db2", "Say this aloud"]
    assert placed_lines("a.pptx", saved(deck)) == [(line, "slide=2") for line in lines]


def test_a_chart_is_read_as_its_table():
    deck, slide = deck_and_slide()
    figures = CategoryChartData()
    figures.categories = ["May", "June"]
    figures.add_series("Orders", (12, 15.5))
    slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *BOX, figures)
    assert lines_of("a.pptx", saved(deck)) == ["- | Orders", "May | 12", "June | 15.5"]


def test_a_slide_show_is_read_like_a_presentation():
    deck, slide = deck_and_slide()
    slide.shapes.title.text = "Plan"
    parts = parts_of(saved(deck))
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        b"presentation.main", b"slideshow.main"
    )
    assert lines_of("a.ppsx", zipped(parts)) == ["Plan"]
