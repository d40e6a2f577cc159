import pytest

from tests.support.chunks import chunks_of, sentences


def outline(name, text):
    return [(chunk.heading, chunk.places[0]) for chunk in chunks_of(name, text)]


def test_markdown_chunks_carry_their_heading_path():
    text = "Intro\n\nInstall\n=======\nPick one.\n## Linux\napt\n### Arch\npacman\n\nmacOS\n-----\nbrew\n"
    assert outline("a.md", text) == [
        ("", "L1"),
        ("Install", "L3"),
        ("Install > Linux", "L6"),
        ("Install > Linux > Arch", "L8"),
        ("Install > macOS", "L11"),
    ]


@pytest.mark.parametrize(
    ("markup", "title"),
    [
        (r'PV\-GRUB<a name="pv"></a>', "PV-GRUB"),
        ("**Bold** and [a link](https://example.com) ![badge](b.svg) ##", "Bold and a link"),
        ("`max_size` &amp; co {#limits}", "max_size & co"),
        ("List<T> and __init__", "List<T> and __init__"),
    ],
)
def test_headings_lose_their_markup(markup, title):
    assert outline("a.md", f"# {markup}\ntext") == [(title, "L1")]


def test_a_comment_in_a_fence_is_no_heading():
    text = "# Run\n````md\n```\n# one\n```\n````\n~~~\n# two\n~~~\n\n    # three\n#tag\n"
    assert outline("a.md", text) == [("Run", "L1")]


def test_front_matter_names_the_document():
    text = '---\ntitle: "Runbook"\n# a comment\ntags: [ops]\n---\n\n## Restart\nRun it.\n'
    assert outline("a.md", text) == [("Runbook > Restart", "L1")]


def test_an_opening_rule_is_not_front_matter():
    assert outline("a.md", "---\n\nSome words\n\n# One\ntext\n\n---\n")[-1] == ("One", "L5")


def test_no_chunk_is_a_heading_alone():
    chunks = chunks_of("a.md", f"# Guide\n\n## Setup\n\n{sentences(40)}\n\n## Later\n")
    assert chunks[0].text.startswith("# Guide\n\n## Setup\n\nSentence 0")
    assert chunks[-1].text.endswith("service.\n\n## Later")
    assert {chunk.heading for chunk in chunks} == {"Guide > Setup"}


COMMANDS = [f"deploy --service billing-{number} --wait\n" for number in range(34)]


@pytest.mark.parametrize(
    ("name", "block"),
    [
        ("a.md", "```sh\n" + "\n".join(COMMANDS) + "```"),
        ("a.md", "".join(f"- {command}" for command in COMMANDS).strip()),
        ("a.txt", "".join(f"{number}. {command}" for number, command in enumerate(COMMANDS)).strip()),
        ("a.rst", ".. code-block:: sh\n\n" + "".join(f"   {command}" for command in COMMANDS).strip("\n")),
    ],
    ids=["fence", "list", "plain list", "directive"],
)
def test_a_block_that_fits_stays_whole_with_its_lead_in(name, block):
    chunks = chunks_of(name, f"{sentences(12)}\n\nRun these:\n\n{block}\n\n{sentences(12)}")
    assert any(f"Run these:\n\n{block}" in chunk.text for chunk in chunks)


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.md", "| name | port |\n| --- | --- |", "| s{:03} | 8080 |"),
        ("a.rst", "====  ====\nname  port\n====  ====", "s{:03}  8080"),
        ("a.rst", "+------+\n| name |\n+======+", "| s{:03} |\n+------+"),
    ],
    ids=["pipes", "columns", "grid"],
)
def test_a_long_table_repeats_its_header(name, header, row):
    rows = "\n".join(row.format(number) for number in range(200))
    first, *rest = chunks_of(name, f"Ports\n=====\n\n{header}\n{rows}\n")
    assert header in first.text
    assert len(rest) > 1
    for chunk in rest:
        assert chunk.text.startswith(f"{header}\n{row.partition('{')[0]}")
        assert (chunk.kind, chunk.places[0], chunk.header_lines) == ("table", "L4", header.count("\n") + 1)


def test_restructured_text_levels_follow_the_order_of_styles():
    text = (
        "=====\nGuide\n=====\n\nIntro\n\n.. _setup:\n\nSetup of ``app``\n================\n\nText\n\n"
        ":mod:`os` *notes*\n~~~~~~~~~~~~~~~~~\nText\n\n----\n\nUsage\n=====\nText::\n\n  Not\n  ===\n"
    )
    assert outline("a.rst", text) == [
        ("Guide", "L1"),
        ("Guide > Setup of app", "L7"),
        ("Guide > Setup of app > os notes", "L14"),
        ("Guide > Usage", "L20"),
    ]


def test_only_a_line_feed_counts_as_a_new_line():
    [chunk] = chunks_of("a.txt", "one\x0c\u2028still one\ntwo")
    assert chunk.places == ("L1", "L2")
