import pytest
from hypothesis import given
from hypothesis import strategies as st

from istok.config.errors import UsageError
from istok.rag import VectorStore
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from istok.rag.limits import MAX_QUESTION_CHARS
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.retrieval.lexical import Index
from istok.rag.retrieval.query import query_of
from istok.rag.retrieval.ranking import rank
from istok.rag.store.rows import Reach, load_hits, uri_filter
from istok.rag.text.sounds import name_in_cyrillic
from istok.rag.values import Scope
from tests.support.asking import first_source

FILES = {
    "ops/backups.md": "# Backups\n\nBackups are kept for thirty days.",
    "ops/отпуск.md": "# Отпуск\n\nКаждому сотруднику положено 28 дней отпуска в год.",
    "opsec/keys.md": "# Keys\n\nSigning keys are rotated every ninety days.",
    "pay/errors.md": "ERR_4017 means that the bank declined the card.",
    "pay/ledger.py": "def settleBatch(rows):\n    return sum(rows)\n",
    "pay/jobs.py": "def nightly():\n    settleBatch(load())\n    settleBatch(load_more())\n",
    "pay/Makefile": "build:\n\tgo build ./...\n",
}


@pytest.fixture
def folder(write_files):
    folder = write_files(FILES)
    ingest(open_base(), [str(folder)])
    return folder


def names(query, **options):
    return [hit.document.name for hit in find_passages(open_base(), query, **options).hits]


@pytest.mark.team
def test_a_question_finds_a_document_in_either_language(folder):
    assert names("Сколько дней хранятся резервные копии?")[0] == "backups.md"
    assert names("How many days of vacation do employees get?")[0] == "отпуск.md"
    assert names("Какая погода на Марсе?") == []


@pytest.mark.team
def test_a_name_finds_its_definition_or_its_file(folder):
    expected = {
        "settleBatch": "ledger.py",
        "ERR_4017": "errors.md",
        "jobs.py": "jobs.py",
        "Makefile": "Makefile",
    }
    assert {query: names(query)[0] for query in expected} == expected


def test_a_code_that_is_nowhere_is_not_answered_by_its_neighbour(folder):
    assert first_source("What does ERR_4017 mean?") == "errors.md"
    assert first_source("What does ERR_4018 mean?") is None
    assert names("ERR_4018") == []


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_an_identifier_is_found_among_hundreds_of_better_matches(write_files):
    noise = {f"{n}.md": f"Why does the nightly export job fail with a timeout? Case {n}." for n in range(150)}
    ingest(open_base(), [str(write_files({**noise, "codes.txt": "Filler. " * 70 + "See X_77."}))])
    assert "codes.txt" in names("Why does the nightly export job fail with a timeout X_77?")


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_keywords_alone_match_word_forms_and_still_refuse(folder):
    assert names("отпуском сотрудников") == ["отпуск.md"]
    assert names("settle batches")[0] == "ledger.py"
    assert first_source("How long are backups kept?") == "backups.md"
    assert gather_evidence(open_base(), "What is the weather on Mars?").hits == ()


@pytest.mark.usefixtures("no_encoders")
def test_a_transliterated_file_name_or_link_is_found_in_cyrillic(write_files):
    link = "See https://wiki.example.org/pages/instrukciya-dlya-novykh-dezhurnykh."
    files = {
        "otchet_po_prodazham.csv": "q1,q2\n5,7",
        "links.md": link,
        "server-setup-guide.md": "Install it.",
    }
    ingest(open_base(), [str(write_files(files))])
    assert names("отчёт о продажах") == ["otchet_po_prodazham.csv"]
    assert names("инструкции новому дежурному") == ["links.md"]
    assert name_in_cyrillic("server-setup-guide") == ""


@pytest.mark.team
def test_a_scope_is_applied_at_path_boundaries(folder):
    def found(**scope):
        return set(names("days", scope=Scope(**scope)))

    ops = (folder / "ops").as_uri()
    assert "keys.md" in found()
    for source in (str(folder / "ops"), "kb/ops", "ops", ops, ops + "/"):
        assert found(sources=(source,)) == {"backups.md", "отпуск.md"}
    assert found(sources=(f"{ops}/backups.md#L3",)) == found(sources=("backups.md",)) == {"backups.md"}
    assert found(allowed=(ops,)) == {"backups.md", "отпуск.md"}
    assert found(allowed=()) == set()
    for source in ("keys.md", "op", "%", "", "a\0b", "~nobody-here/x"):
        with pytest.raises(UsageError, match="No indexed document matches"):
            found(sources=(source,), allowed=(ops,))


@pytest.mark.team
@pytest.mark.parametrize("unfiltered", [0, 2000])
def test_a_scope_too_large_to_compare_exactly_is_searched_in_chroma(folder, monkeypatch, unfiltered):
    monkeypatch.setattr("istok.rag.store.index.vectors._MOST_UNFILTERED", unfiltered)
    monkeypatch.setattr("istok.rag.store.index.vectors._EXACT_SCOPE_CHUNKS", 0)
    monkeypatch.setattr("istok.rag.retrieval.candidates._BY_MEANING", 1)
    # With one neighbour allowed, filtering after the search would leave nothing.
    question, scope = "Сколько дней хранятся резервные копии?", Scope(("opsec",))
    assert names(question, top_k=1) == ["backups.md"]
    assert names(question, top_k=1, scope=scope) == ["keys.md"]


@pytest.mark.team
@pytest.mark.parametrize("first", [1, 3, 1000])
def test_a_scope_keeps_its_best_matches_however_many_better_ones_lie_outside(
    no_encoders, base_of, monkeypatch, first
):
    monkeypatch.setattr("istok.rag.store.index.keywords._FIRST_MATCHES", first)
    folder = base_of(
        {f"far/{n}.txt": f"Backup vault {n}." for n in range(5)}
        | {
            "own/best.txt": "The backup of the vault is nightly.",
            "own/next.txt": "A backup is checked.",
        }
    )
    with open_base().database.reading() as connection:
        index = Index(connection, Reach(uri_filter([(folder / "own").as_uri()])))
        found = index.matches({"backup": 1.0, "vault": 1.0}, 2)
        hits = load_hits(connection, found)
        assert [hits[each].document.path for each in found] == ["own/best.txt", "own/next.txt"]
        assert [index.frequency(term) for term in ("backup", "vault", "3")] == [2, 1, 0]


@pytest.mark.team
@pytest.mark.parametrize("scope", [Scope(), Scope(("own",))])
def test_a_file_that_a_sync_replaces_during_a_search_is_found(no_encoders, base_of, monkeypatch, scope):
    base_of({"own/port.txt": "The stand's port is 4001.", "far/lunch.txt": "Lunch is at noon."})

    def sync_meanwhile(*arguments):
        base_of({"own/port.txt": "The stand's port is 4002."})

    monkeypatch.setattr("istok.rag.retrieval.candidates.meaning_of", sync_meanwhile)
    [hit] = find_passages(open_base(), "stand's port", scope=scope).hits
    assert "4002" in hit.chunk.text


@pytest.mark.team
def test_signs_within_a_word_stay_text_in_the_keyword_query(no_encoders, base_of):
    base_of({"stand.txt": "The stand's port is 4001."})
    for word in ("what's", 'ghb"dtn', "gj'njve\\", "rf;lsq:*", "[jhjij]", "ghbdtn" * 600, "привет'мир"):
        assert find_passages(open_base(), f"{word} stand port").warnings == ()


def test_the_vector_store_gives_the_public_shape(folder):
    first, second = VectorStore().search("How long are backups kept?", top_k=2)
    assert first["text"] == FILES["ops/backups.md"]
    assert first["score"] > second["score"]
    assert first["metadata"]["source"] == "backups.md"
    assert first["metadata"]["uri"] == f"{folder.as_uri()}/ops/backups.md#L1"
    assert first["metadata"]["chunk_id"] != second["metadata"]["chunk_id"]


@pytest.mark.parametrize(
    ("query", "top_k", "message"),
    [
        (" \n\u200b", 5, "blank"),
        ("я" * (MAX_QUESTION_CHARS + 1), 5, "limit is 4000"),
        ("days", 0, "from 1 to"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, query, top_k, message):
    with pytest.raises(ValueError, match=message):
        VectorStore().search(query, top_k)
    assert not (tmp_path / "home").exists()


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_query_syntax_in_a_question_is_only_text(folder):
    pieces = st.sampled_from(
        [*"\"'*^:()&|!\\-+#._\0\ud800", " NEAR ", " OR ", "c++", "body:", "a.b", "ё", "ß"]
    )

    @given(st.lists(pieces | st.text(max_size=3), max_size=8).map("".join))
    def check(noise):
        assert "errors.md" in names(f"ERR_4017 {noise}")

    check()


def reranked(question):
    ranking = rank(open_base(), query_of(question), Reach(None), 5)
    return [each.hit.document.name for each in ranking.best_first if each.relevance is not None]


def test_the_reranker_stops_at_a_clear_leader_and_reads_on_among_equals(write_files):
    notes = {f"room{number}.md": f"Room {number} has a whiteboard." for number in range(30)}
    ingest(open_base(), [str(write_files({**notes, **FILES}))])

    assert len(reranked("Сколько дней хранятся резервные копии?")) <= 3
    assert len(reranked("Which room has a piano?")) == 10
