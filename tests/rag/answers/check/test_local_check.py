from dataclasses import replace

import pytest

from istok.config import Settings
from istok.rag.encoders.loading import Encoders
from tests.support.evidence import INVOICES, assert_sound, body_of, checked, evidence_of

EVIDENCE = evidence_of(
    {
        "ops.md": (
            "Сервис billing слушает порт 8080. Сервис auth слушает порт 9090.\n"
            "Лимит — 1 000 запросов в минуту, таймаут — 2,5 секунды. Нужен Python 3.10 и Helm 3.14.2.\n"
            "Логи лежат в /var/log/billing/app.log.\n"
            "Релиз вышел 2024-03-15. Копии хранятся 14 дней, снимки хранятся 7 дней.\n"
        ),
        "plans.csv": "Тариф,Цена,Мест\nСтарт,990,5\nБизнес,4500,25\n",
        "api.py": INVOICES,
    }
)


@pytest.mark.parametrize(
    "claim",
    [
        "Сервис billing слушает порт 8080, а auth — порт 9090",
        "Лимит — 1000 запросов в минуту",
        "Таймаут — 2.5 секунды",
        "Нужен Helm v3.14.2",
        "Релиз вышел 15.03.2024",
        "Цена тарифа Бизнес — 4 500",
    ],
)
@pytest.mark.parametrize("marker", ["", " [17]"])
def test_a_true_claim_with_no_marker_stays_and_gets_the_right_marker(claim, marker):
    answer = checked(f"{claim}{marker}.", EVIDENCE)
    assert (answer.removed, answer.checked) == ([], "local")
    assert body_of(answer).startswith(f"{claim} [{2 if 'Бизнес' in claim else 1}]")
    assert_sound(answer, EVIDENCE)


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ("Сервис billing слушает порт 808", "808 is not"),
        ("Сервис billing слушает порт 9090", "9090 is not"),
        ("Нужен Python 3.1", "3.1 is not"),
        ("Нужен Helm 3.14", "3.14 is not"),
        ("Копии хранятся 25 дней", "25 is not"),
        ("Таймаут — 2500 мс в минуту", "2500 is not"),
        ("Копии хранятся в Амстердаме", "Амстердаме is not"),
        ("Кошки любят спать на подоконнике", "do not say"),
    ],
)
@pytest.mark.parametrize("marker", [" [1]", "", " [17]"])
def test_an_unsupported_claim_goes_with_its_reason(claim, reason, marker):
    answer = checked(f"Логи лежат в /var/log/billing/app.log [1]. {claim}{marker}.", EVIDENCE)
    assert [removed.text for removed in answer.removed] == [f"{claim}."]
    assert reason in answer.removed[0].reason or marker != " [1]"
    assert f"{claim} " not in answer.model_dump_json(exclude={"removed", "citations"})
    assert "Часть ответа пропущена" in answer.answer


@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_a_sentence_with_no_marker_needs_more_than_the_topic_of_its_chunk(gap):
    answer = checked(f"Копии хранятся 14 дней [1].{gap}Копии хранятся у подрядчика.", EVIDENCE)
    assert [removed.text for removed in answer.removed] == ["Копии хранятся у подрядчика."]


def test_the_quote_and_the_uri_are_the_lines_that_match():
    [citation] = checked("Релиз вышел 15.03.2024 [1] (источник: plans.csv).", EVIDENCE).citations
    assert (citation.uri, citation.quote) == ("file:///kb/ops.md#L4", "Релиз вышел 2024-03-15.")


def test_a_wrong_marker_is_mended_only_from_the_chunks_that_the_draft_cites():
    wrong = "Цена тарифа Бизнес — 4 500 [1]."
    assert checked(wrong, EVIDENCE).removed
    assert (
        checked("Цена тарифа Бизнес — 4 500 [2].\n\nИтак, цена тарифа Бизнес — 4 500 [1].", EVIDENCE).removed
        == []
    )


def test_a_draft_that_cites_gets_no_citation_that_it_did_not_give():
    unmarked = "Цена тарифа Бизнес — 4 500."
    answer = checked(f"Копии хранятся 14 дней [1].\n\n{unmarked}", EVIDENCE)
    assert ([each.n for each in answer.citations], [each.text for each in answer.removed]) == (
        [1],
        [unmarked],
    )


def test_a_number_from_the_question_is_no_evidence():
    answer = checked("Да, billing слушает порт 7070 [1].", EVIDENCE, "Правда, что billing слушает порт 7070?")
    assert "7070" not in answer.answer


def test_two_dated_sources_may_disagree_and_a_claim_may_rest_on_labels():
    found = evidence_of({"old.md": "Копии хранятся 14 дней.", "new.md": "Копии хранятся 35 дней."})
    dated = (
        replace(hit, date=date, service="pay-api")
        for hit, date in zip(found.hits, ["2025-01-10", "2026-09-14"], strict=True)
    )
    draft = (
        "По данным от 14.09.2026 копии `pay-api` хранятся 35 дней [2], "
        "а по записи от 2025-01-10 — 14 дней [1].\n\n"
        "- Новее (2026-09-14): копии хранятся 35 дней [2].\n- Раньше (10 января 2025): 14 дней [1]."
    )
    answer = checked(draft, replace(found, hits=tuple(dated)))
    assert (answer.removed, len(answer.citations)) == ([], 2)


BACKUPS = evidence_of({"b.md": "Backups are encrypted before upload. Guests must sign in at the front desk."})


def test_the_embedder_tells_a_translation_from_another_topic():
    draft = "Резервные копии шифруются перед загрузкой [1]. Кошки любят спать на подоконнике [1]."
    answer = checked(draft, BACKUPS, encoders=Encoders(Settings()))
    assert [removed.text for removed in answer.removed] == ["Кошки любят спать на подоконнике."]


def test_without_an_embedder_a_translation_needs_something_in_common_with_its_source():
    assert checked("Резервные копии шифруются перед загрузкой [1].", BACKUPS).removed
    assert not checked("Функция `create_invoice` создаёт черновик счёта [3].", EVIDENCE).removed


def test_a_providers_embedder_is_never_called():
    class Provider:
        name, is_local = "openai/any", False

        def embed_queries(self, texts):
            raise AssertionError("a request for each sentence")

    class WithProvider(Encoders):
        embedder = Provider()

    assert checked("Backups are encrypted [1].", BACKUPS, encoders=WithProvider(Settings())).removed == []
