import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from istok.rag.base import open_base
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.values import Chunk, Document, Hit
from tests.support.asking import context_of

FILLER = "Wait until the dashboard settles and write down what you saw in the journal. " * 6


def routes(service, count):
    return "from fastapi import APIRouter\n\nrouter = APIRouter()\n\n\n" + "".join(
        f'@router.post("/{service}/v{n}")\ndef act_{n}():\n    """{FILLER}"""\n\n\n' for n in range(count)
    )


def names(hits):
    return [hit.document.name for hit in hits]


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_a_list_too_long_for_the_context_is_marked_incomplete(base_of):
    base_of(
        {"billing/Dockerfile": "FROM python", **{f"billing/api{n}.py": routes(f"p{n}", 1) for n in range(30)}}
    )
    evidence = gather_evidence(open_base(), "Which endpoints does billing expose?")
    assert (len(evidence.hits), evidence.incomplete) == (20, True)
    assert {hit.service for hit in evidence.hits} == {"billing"}


@pytest.mark.usefixtures("no_encoders")
def test_an_endpoint_brings_its_type_past_better_matches(base_of):
    noise = {f"notes/{n}.md": f"Somebody may enrol a pupil late, case {n}." for n in range(30)}
    api = 'app = FastAPI()\n@app.post("/pupils")\ndef enrol_pupil(form: Form17): ...\n'
    base_of({**noise, "school/api.py": api, "school/forms.py": "class Form17(BaseModel):\n    born: date\n"})
    assert {"api.py", "forms.py"} <= set(names(context_of("enrol_pupil")))


@pytest.mark.usefixtures("no_encoders")
def test_tests_rank_below_the_code_unless_they_are_asked_for(base_of):
    test = "def test_round_price():\n    assert round_price(price) == round(price)\n"
    base_of({"prices.py": "def round_price(price):\n    return int(price)\n", "tests/test_prices.py": test})
    assert names(context_of("How is a price rounded?"))[0] == "prices.py"
    assert names(context_of("Which test rounds a price?"))[0] == "test_prices.py"


@pytest.mark.usefixtures("no_encoders")
def test_identical_copies_take_one_place(base_of):
    copies = {f"team{n}/intro.md": "New staff get a laptop on the first day." for n in range(25)}
    base_of({**copies, "remote.md": "Remote staff get a laptop by courier."})
    assert sorted(names(context_of("How do staff get a laptop?"))) == ["intro.md", "remote.md"]
    assert len(find_passages(open_base(), "laptop").hits) == 2


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_a_chunk_has_the_date_that_its_source_gives_itself(base_of):
    message = {"id": 1, "author": "user1", "date": "2026-03-04T10:00:00", "text": "Quota ends on 2030-01-01"}
    base_of(
        {
            "2025-01-02-quota.md": "The quota is 1.",
            "policy.md": f"# Policy\n\nIn force from 03.02.2026.\n\n## Limits\n\n{FILLER}The quota is 2.",
            "history.md": f"{FILLER} A quota was first set on 5 May 1900.",
            "chat.jsonl": json.dumps(message),
        }
    )
    assert {hit.document.name: hit.date for hit in context_of("quota")} == {
        "2025-01-02-quota.md": "2025-01-02",
        "policy.md": "2026-02-03",
        "history.md": "",
        "chat.jsonl": "2026-03-04",
    }


def test_a_procedure_arrives_with_all_its_steps(base_of):
    steps = "".join(f"### Step {n}\n\nAt stage {n}: {FILLER}\n\n" for n in range(1, 8))
    others = {f"{n}.md": f"The certificate of host {n} is rotated by its owner." for n in range(4)}
    base_of(
        {
            **others,
            "runbook.md": f"# Runbook\n\n## Rotating the certificate\n\n{steps}## Contacts\n\n{FILLER}",
        }
    )
    titles = {
        hit.chunk.heading.rpartition(" > ")[2] for hit in context_of("How do I rotate the certificate?")
    }
    assert titles >= {f"Step {n}" for n in range(1, 8)}


@pytest.mark.usefixtures("no_encoders")
def test_both_compared_subjects_are_in_the_context(base_of):
    many = {f"kafka{n}.md": f"Kafka note {n}: Kafka differs by version." for n in range(30)}
    base_of({**many, "queues.md": f"{FILLER} RabbitMQ deletes a message once it is acknowledged."})
    assert {name[:5] for name in names(context_of("How does Kafka differ from RabbitMQ?"))} == {
        "kafka",
        "queue",
    }


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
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
