from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from istok.config.errors import UsageError
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.retrieval.question import intent_of
from istok.rag.retrieval.survey import survey_sources
from istok.rag.values import Chunk, Document, Hit, Scope

FILLER = "Wait until the dashboard settles and write down what you saw in the journal. " * 6


@pytest.fixture
def fill(write_files):
    return lambda files: ingest(open_base(), [str(write_files(files))])


def routes(service, count):
    return "".join(
        f'@router.post("/{service}/v{n}")\ndef act_{n}():\n    """{FILLER}"""\n\n\n' for n in range(count)
    )


@pytest.mark.parametrize(
    ("question", "intent"),
    [
        ("Какой секретный код?", "fact"),
        ("Как звали основателя?", "fact"),
        ("What status does it return?", "fact"),
        ("Какие интерфейсы есть в billing и как их вызвать?", "list"),
        ("Which endpoints does billing expose?", "list"),
        ("Как правильно откатить релиз?", "procedure"),
        ("How do I roll back?", "procedure"),
        ("Чем Kafka отличается от RabbitMQ?", "comparison"),
        ("Kafka vs RabbitMQ", "comparison"),
    ],
)
def test_the_wording_tells_how_wide_to_search(question, intent):
    assert intent_of(question) == intent


@pytest.mark.parametrize("question", ["Какие интерфейсы есть в billing?", "Какие ручки есть в биллинге?"])
def test_interfaces_come_from_the_named_repository_alone(fill, question):
    services = ("billing-service", "shipping-service")
    files = {f"{service}/api/{part}.py": routes(service, 3) for service in services for part in "abcd"}
    fill({**files, "billing-service/tests/test_api.py": routes("fake", 1)})
    evidence = gather_evidence(open_base(), question)
    text = "".join(hit.chunk.text for hit in evidence.quotable)
    assert (text.count('("/billing-service/'), text.count("@router")) == (12, 12)
    assert evidence.confident
    assert not evidence.incomplete
    assert not gather_evidence(open_base(), "Какие интерфейсы есть в warehouse?").confident


@pytest.mark.usefixtures("no_encoders")
def test_a_routing_table_brings_its_handlers(fill):
    fill(
        {
            "orders/router.go": 'package main\n\nfunc mount() {\n\tr.Post("/orders", h.createOrder)\n}\n',
            "orders/create.go": "package main\n\nfunc (h *H) createOrder(w Writer) {\n\tsave(w)\n}\n",
            "orders/store.go": "package main\n\nfunc save(w Writer) {}\n",
        }
    )
    for question in ("Which endpoints does orders expose?", "How do I call the orders API?"):
        quoted = gather_evidence(open_base(), question).quotable
        assert [hit.document.name for hit in quoted] == ["router.go", "create.go"]


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_a_list_too_long_for_the_context_is_marked_incomplete(fill):
    fill({f"queue{n}.md": f"The queue number {n} keeps messages for a week." for n in range(30)})
    evidence = gather_evidence(open_base(), "List all queues that keep messages")
    assert (len(evidence.hits), evidence.incomplete) == (20, True)
    assert len(gather_evidence(open_base(), "How long does a queue keep messages?").hits) == 5


def test_a_procedure_arrives_with_all_its_steps(fill):
    steps = "".join(f"### Step {n}\n\n{FILLER}\n\n" for n in range(1, 8))
    fill({"runbook.md": f"# Runbook\n\n## Rotating the certificate\n\n{steps}## Contacts\n\n{FILLER}"})
    evidence = gather_evidence(open_base(), "How do I rotate the certificate?")
    assert sorted(hit.chunk.heading.rpartition(" > ")[2] for hit in evidence.quotable) == [
        f"Step {n}" for n in range(1, 8)
    ]


@pytest.mark.usefixtures("no_encoders")
def test_each_compared_subject_is_searched(fill):
    many = {f"kafka{n}.md": f"Kafka note {n}: Kafka differs by version." for n in range(30)}
    fill({**many, "queues.md": f"{FILLER} RabbitMQ deletes a message once it is acknowledged."})
    hits = gather_evidence(open_base(), "How does Kafka differ from RabbitMQ?").quotable
    assert {hit.document.name[:5] for hit in hits[:4]} == {"kafka", "queue"}


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_a_bare_summary_spreads_over_documents_and_sections(fill):
    book = "".join(f"# Part {n}\n\n{FILLER}\n\n{FILLER}\n\n" for n in range(30))
    fill({"docs/book.md": book, "docs/note.md": "A note on turbines.", "other/x.md": "Elsewhere."})
    for topic in ("summarise this", "Сделай краткий обзор этих документов"):
        evidence = survey_sources(open_base(), topic, scope=Scope(("docs",)))
        headings = [hit.chunk.heading for hit in evidence.hits]
        assert len(headings) == len(set(headings)) == evidence.coverage.chunks == 20
        assert {"Part 0", "Part 29", ""} <= set(headings)
        assert (evidence.coverage.documents, evidence.coverage.total_documents) == (2, 2)
    assert [hit.document.name for hit in survey_sources(open_base(), "A report on turbines").hits] == [
        "note.md"
    ]
    assert survey_sources(open_base(), "A report on the weather on Mars").hits == ()
    with pytest.raises(UsageError, match="nowhere"):
        survey_sources(open_base(), "summarise this", scope=Scope(("nowhere",)))


@given(st.lists(st.integers(1, 25), min_size=1, max_size=5), st.randoms())
def test_the_context_never_holds_over_twenty_chunks_or_a_whole_long_document(sizes, random):
    hits = [
        Hit(f"{n}.{at}", Chunk("text", ("L1",)), Document(str(n), str(n)), at, size)
        for n, size in enumerate(sizes)
        for at in range(size)
    ] * 2
    random.shuffle(hits)
    taken = Counter(int(hit.document.uri) for hit in bounded(hits))
    assert sum(taken.values()) == min(20, sum(size - (size > 5) for size in sizes))
    assert all(count < sizes[n] or sizes[n] <= 5 for n, count in taken.items())
