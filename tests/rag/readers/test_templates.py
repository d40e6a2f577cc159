import pytest

from istok.rag.formats.dispatch import read_file

PAGE = "<!DOCTYPE html>\n<html>\n<head><title>Orders</title></head>\n<body>\n{}\n</body>\n</html>"
TALK = "<p>Orders are kept for a year, and the support team may look any of them up by its number.</p>"


@pytest.mark.parametrize(
    "text",
    [
        '<ul>\n  <li *ngFor="let order of orders" (click)="open(order)">Open</li>\n</ul>',
        "<app-header></app-header>\n<router-outlet></router-outlet>",
        "@if (isPaid) {\n  <p>Paid</p>\n}",
        '<p v-if="isPaid">Paid</p>',
        '{% extends "base.html" %}\n{% block content %}\n<p>Nothing yet</p>\n{% endblock %}',
        "<p>Dear {{ name }}, your order is on its way, and should be with you by the end of the week.</p>",
        PAGE.format(f'{TALK}\n<td th:text="${{order.total}}">10</td>'),
        PAGE.format(f"{TALK}\n<table>\n{{{{range .Orders}}}}<tr><td>One</td></tr>{{{{end}}}}\n</table>"),
        PAGE.format(f'{TALK}\n<a href="{{{{ url }}}}">Pay</a>'),
        PAGE.format("<h1>{{.Title}}</h1>"),
    ],
)
def test_a_template_keeps_its_markup_and_its_lines(text):
    [chunk] = read_file("orders.html", text.encode()).chunks
    assert (chunk.text, chunk.kind) == (text, "code")
    assert chunk.places[-1] == f"L{len(text.splitlines())}"


@pytest.mark.parametrize(
    "text",
    [
        TALK,
        PAGE.format(f"{TALK}<pre>{{% for order in orders %}}</pre><code>{{{{ order }}}}</code>"),
        PAGE.format(f"{TALK}<p>The letter has {{{{name}}}} in it.</p>"),
        PAGE.format(f"{TALK}<p>A letter may hold {{% if %}} too.</p>"),
        '<div class="history"><div class="message default"><div class="date" title="10.01.2024 12:00"></div>'
        f'<div class="text">{TALK}{{% if paid %}}</div></div></div>',
        PAGE.format(f'<site-menu @click="open = true" x-data="{{}}"></site-menu>{TALK}'),
        PAGE.format(f"{TALK}<script>const row = `{{{{ id }}}}`</script>"),
        f'{TALK}<ac:structured-macro ac:name="code"><ac:plain-text-body><![CDATA[<b>{{% if a %}}]]>'
        "</ac:plain-text-body></ac:structured-macro>",
    ],
)
def test_a_saved_page_reads_as_prose(text):
    chunks = read_file("orders.html", text.encode()).chunks
    assert "Orders are kept" in chunks[0].text and "<p>" not in chunks[0].text
