import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from istok.cli.main import istok
from istok.config.errors import UsageError
from istok.rag.base import open_base
from istok.rag.evaluation.scoring import evaluate
from istok.rag.ingest.sync import ingest
from tests.support.model_servers import calling, model_server

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
CORPUS = {"ops/backups.md": "Backups are kept for thirty days.", "lunch.md": "The canteen opens at noon."}
QUESTIONS = [
    {"question": "How long are backups kept?", "sources": ["ops/backups.md"], "answers": ["Thirty days"]},
    {"question": "When does the canteen open?", "sources": ["backups.md"], "answers": ["midnight"]},
    {"question": "What is the weather on Mars?", "sources": []},
    {"question": "When does the canteen open?", "sources": []},
]


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


@pytest.fixture
def question_set(write_files):
    corpus = lines({"path": path, "text": text} for path, text in CORPUS.items())
    return write_files({"questions.jsonl": lines(QUESTIONS), "corpus.jsonl": corpus}, "set")


@pytest.mark.usefixtures("no_encoders")
def test_the_figures_count_what_happened_and_the_users_base_is_untouched(question_set, tmp_path):
    [report] = json.loads(CliRunner().invoke(istok, ["eval", "set", "--json", "--misses"]).stdout)["sets"]
    shares = ("hit_at_1", "hit_at_5", "mrr", "answered", "refused", "reach_model", "quote_holds_answer")
    assert [report[name] for name in shares] == [0.5, 0.5, 0.5, 1.0, 0.5, 1.0, 0.5]
    assert [miss["problem"] for miss in report["misses"]] == [
        "not in the first five",
        "answered, but should be refused",
    ]
    assert CliRunner().invoke(istok, ["eval", "set"]).stdout.splitlines()[1].split()[:3] == [
        "set",
        "4",
        "0.500",
    ]
    assert not (tmp_path / "home").exists()


@pytest.mark.usefixtures("no_encoders")
def test_evidence_is_counted_in_all_and_by_kind_and_each_answer_is_written_out(question_set):
    backups, canteen, mars, _ = QUESTIONS
    questions = [
        {**backups, "kind": "fact", "evidence": ["thirty days"]},
        {**backups, "kind": "fact", "evidence": ["thirty days", "nowhere"]},
        {**canteen, "kind": "wrong", "evidence": ["midnight"]},
        {**mars, "kind": "absent", "evidence": []},
    ]
    (question_set / "questions.jsonl").write_text(lines(questions))
    result = CliRunner().invoke(istok, ["eval", "set", "--json", "--cases", "cases.jsonl"])

    [report] = json.loads(result.stdout)["sets"]
    assert (report["context"], report["quoted"], report["misled"]) == (0.333, 0.333, 0.25)
    assert report["by_kind"]["fact"] == {"questions": 2, "context": 0.5, "quoted": 0.5, "misled": 0.0}
    assert report["by_kind"]["absent"] == {"questions": 1, "context": None, "quoted": None, "misled": 0.0}
    cases = [json.loads(line) for line in Path("cases.jsonl").read_text().splitlines()]
    assert [case["found"] for case in cases] == [True, True, True, False]
    table = CliRunner().invoke(istok, ["eval", "set"]).stdout.splitlines()
    assert ["wrong", "1", "0.000", "0.000", "1.000"] in [row.split() for row in table]


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_a_team_can_ask_its_own_base_and_hears_of_a_mistyped_source(write_files):
    ingest(open_base(), [str(write_files(CORPUS))])
    mistyped = {"question": "When does the canteen open?", "sources": ["lnuch.md"]}
    Path("ours.jsonl").write_text(lines([QUESTIONS[0], mistyped]))
    report = evaluate(Path("ours.jsonl"), own_base=True)
    assert (report.hit_at_1, report.refused) == (0.5, None)
    assert "lnuch.md" in report.warnings[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("questions.jsonl", lines(QUESTIONS[:1]) + '{"question": "x"}', "line 2: sources"),
        ("questions.jsonl", "\n", "no questions"),
        ("corpus.jsonl", lines([{"path": "../../escaped.md", "text": "x"}]), "leads out of the corpus"),
    ],
)
def test_a_faulty_set_is_explained(question_set, name, content, message):
    (question_set / name).write_text(content)
    with pytest.raises(UsageError, match=message):
        evaluate(question_set)


@pytest.mark.long
def test_quality_stays_above_its_floor_on_the_example_base():
    report = evaluate(EXAMPLES / "eval", corpus=EXAMPLES / "kb")
    assert report.hit_at_1 >= 0.75
    assert report.hit_at_5 >= 0.9
    assert report.answered >= 0.7
    assert report.refused >= 0.8


@pytest.mark.long
def test_quality_stays_above_its_floor_on_a_sample_of_tydi(shared, tmp_path):
    tydi, sample = shared / "eval" / "tydi-ru", tmp_path / "sample"
    sample.mkdir()
    (sample / "corpus.jsonl.gz").symlink_to(tydi / "corpus.jsonl.gz")
    (sample / "questions.jsonl").write_bytes(
        b"\n".join((tydi / "questions.jsonl").read_bytes().split(b"\n")[::8])
    )
    report = evaluate(sample)
    assert report.hit_at_5 >= 0.88
    assert report.answered >= 0.8
    assert report.refused >= 0.8


def test_with_a_model_the_evidence_that_it_reaches_is_counted(no_encoders, write_files, monkeypatch):
    asked = {"question": "What does the gateway do?", "sources": ["gateway.md"]}
    questions = [{**asked, "evidence": ["calls Otter", text]} for text in ("Otter swims", "Heron flies")]
    texts = {"gateway.md": "The gateway calls Otter.", "a.md": "Otter swims.", "b.md": "Heron flies."}
    files = {f"corpus/{name}": text for name, text in texts.items()}
    folder = write_files({**files, "questions.jsonl": lines(questions)}, "set")
    arguments = ["eval", str(folder), "--with-model", "--json"]
    assert "needs a model" in CliRunner().invoke(istok, arguments).output
    with model_server("openai", monkeypatch) as server:
        first = calling("grep", pattern="Otter")
        server.script(
            lambda request: "The gateway calls Otter [1]." if request.body["messages"][2:] else first
        )
        [report] = json.loads(CliRunner().invoke(istok, arguments).stdout)["sets"]
    shares = report["with_model"]
    assert (report["context"], shares["reached"], shares["rounds"], shares["failed"]) == (0, 0.5, 1, 0)
    assert shares["characters_sent"] > sum(len(each.system) for each in server.requests) / 2
