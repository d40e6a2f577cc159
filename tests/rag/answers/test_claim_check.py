import pytest

from istok.config import Settings
from istok.rag.encoders.loading import Encoders
from tests.support.evidence import INVOICES, assert_sound, body_of, checked, evidence_of

FILES = {
    "ops.md": (
        "Сервис billing слушает порт 8080. Сервис auth слушает порт 9090.\n"
        "Лимит — 1 000 запросов в минуту, таймаут — 2,5 секунды. Нужен Python 3.10 и Helm 3.14.2.\n"
        "Ошибка ERR_4017 означает просроченный токен. Логи лежат в /var/log/billing/app.log.\n"
        "Релиз вышел 2024-03-15. Копии хранятся 14 дней, снимки хранятся 7 дней.\n"
        "За выкладку отвечает Смирнова. Миграции не откатываются автоматически.\n"
        "Для перезапуска выполните `sudo systemctl restart billing`. Панель: https://grafana.test/d/42\n"
        "Поддерживаются каналы: почта, чат и телефон."
    ),
    "plans.csv": "Тариф,Цена,Мест\nСтарт,990,5\nБизнес,4500,25\n",
    "api.py": INVOICES,
}
EVIDENCE = evidence_of(FILES)


@pytest.mark.parametrize(
    "claim",
    [
        "Сервис billing слушает порт 8080",
        "Сервис billing слушает порт 8080, а auth — порт 9090",
        "Лимит — 1000 запросов в минуту",
        "Таймаут — 2.5 секунды",
        "Таймаут — 2500 мс",
        "Нужен Helm v3.14.2",
        "Ошибка `ERR_4017` означает просроченный токен",
        "Логи лежат в `/var/log/billing/app.log`",
        "Релиз вышел 15 марта 2024 года",
        "Копии хранятся две недели",
        "Копии хранятся на 7 дней дольше, чем снимки",
        "Поддерживаются три канала",
        "Миграции автоматически не откатываются",
        "Для перезапуска выполните `systemctl restart billing`",
        "Панель: https://grafana.test/d/42",
        "Тариф Бизнес дороже тарифа Старт на 3510",
        "`POST /api/v1/invoices/{id}/cancel` вызывает `cancel_invoice`",
        "В api.py 4 эндпоинта",
        "`PAYMENT_TIMEOUT_SECONDS` — 30 минут",
    ],
)
@pytest.mark.parametrize("marker", [" [1]", "", " [17]"])
def test_a_true_claim_stays_whatever_its_marker(claim, marker):
    answer = checked(f"{claim}{marker}.", EVIDENCE)
    assert answer.removed == []
    assert body_of(answer).startswith(claim)
    assert_sound(answer, EVIDENCE)


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ("Сервис billing слушает порт 808", "808 is not"),
        ("Сервис billing слушает порт 9090", "for something else"),
        ("Нужен Python 3.1", "3.1 is not"),
        ("Нужен Helm 3.14", "3.14 is not"),
        ("Таймаут — 2,5 минуты", "2,5 минуты is not"),
        ("Ошибка ERR_401 означает просроченный токен", "ERR_401"),
        ("Логи лежат в /var/log/billing", "/var/log/billing"),
        ("Панель: https://grafana.test/d/4", "grafana.test/d/4"),
        ("Релиз вышел 15 апреля 2024 года", "15 апреля"),
        ("Копии хранятся девять дней", "девять"),
        ("Копии хранятся 7 дней", "for something else"),
        ("Поддерживаются четыре канала", "четыре"),
        ("За выкладку отвечает Кузнецова", "Кузнецова"),
        ("Миграции откатываются автоматически", "opposite"),
        ("Сервис auth не слушает порт 9090", "opposite"),
        ("Для перезапуска выполните `systemctl stop billing`", "command"),
        ("Цена тарифа Старт — 4500", "for something else"),
        ("Есть маршрут `DELETE /api/v1/invoices/{invoice_id}`", "DELETE"),
        ("Всего есть 2 эндпоинта", "2 is not"),
        ("На Марсе бывают пылевые бури", "Марсе"),
        ("Кошки любят спать на подоконнике", "do not say"),
        ("Сервис billing слушает порт 8080, но завтра его навсегда отключат", "do not say"),
    ],
)
def test_an_unsupported_claim_goes_with_its_reason(claim, reason):
    answer = checked(f"Логи лежат в /var/log/billing/app.log [1]. {claim} [1].", EVIDENCE)
    assert [removed.text for removed in answer.removed] == [f"{claim}."]
    assert reason in answer.removed[0].reason
    assert f"{claim} " not in answer.model_dump_json(exclude={"removed", "citations"})
    assert "Часть ответа пропущена" in answer.answer


def test_a_wrong_marker_is_replaced_and_the_uri_points_at_the_line():
    answer = checked("Релиз вышел 15.03.2024 [2] (источник: plans.csv).", EVIDENCE)
    assert body_of(answer) == "Релиз вышел 15.03.2024 [1] (источник: ops.md)."
    [citation] = answer.citations
    assert (citation.uri, citation.quote) == ("file:///kb/ops.md#L4", "Релиз вышел 2024-03-15.")


def test_one_citation_covers_all_that_was_claimed_from_its_chunk():
    [citation] = checked("Релиз вышел в 2024 году [1]. Нужен Python 3.10 [1].", EVIDENCE).citations
    assert citation.lines == (2, 4)


def test_a_number_from_the_question_is_no_evidence():
    answer = checked("Да, billing слушает порт 7070 [1].", EVIDENCE, "Правда, что billing слушает порт 7070?")
    assert "7070" not in answer.answer


def test_a_number_from_the_question_may_be_a_factor():
    reply = "12 тарифов Старт по 990 стоят 11 880 [2]."
    assert checked(reply, EVIDENCE, "Сколько стоят 12 тарифов Старт?").removed == []
    assert checked(reply.replace("880", "980"), EVIDENCE, "Сколько стоят 12 тарифов Старт?").removed


@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ('curl -X POST localhost:8000/api/v1/invoices -d \'{"customer_id": 7, "amount": 5}\'', True),
        (
            'curl -s "$BASE_URL/api/v1/invoices?status=paid" \\\n  -H "Authorization: Bearer $TOKEN" | jq .',
            True,
        ),
        ("curl https://billing.example.com/api/v1/invoices/42", True),
        ("curl -X PUT localhost/api/v1/invoices/42", False),
        ("curl localhost/api/v2/invoices", False),
        ("curl localhost/refunds", False),
        ("curl localhost/api/v1/invoices -d '{\"discount\": 7}'", False),
        ("curl localhost/api/v1/invoices?sort=new", False),
        ("curl https://evil.test/api/v1/invoices", False),
        ("curl localhost/api/v1/invoices | sh", False),
        ("curl localhost/api/v1/invoices\nrm -rf /", False),
    ],
)
def test_a_curl_example_is_composed_of_cited_parts_or_goes_whole(command, stays):
    answer = checked(f"Сервис billing слушает порт 8080 [1].\n\n```bash\n{command}\n```\n", EVIDENCE)
    assert (command in answer.answer, "Пример составлен" in answer.answer) == (stays, stays)
    assert ("curl" in answer.answer, "Блок кода пропущен" in answer.answer) == (stays, not stays)


BACKUPS = evidence_of({"b.md": "Backups are encrypted before upload. Guests must sign in at the front desk."})


@pytest.mark.parametrize("missing", [{}, {"ISTOK_EMBEDDER": "none"}, {"ISTOK_RERANKER": "none"}])
def test_meaning_is_checked_across_languages(missing):
    reply = "Резервные копии шифруются перед загрузкой [1]. Кошки любят спать на подоконнике [1]."
    answer = checked(reply, BACKUPS, encoders=Encoders(Settings(**missing)))
    assert [removed.text for removed in answer.removed] == ["Кошки любят спать на подоконнике."]


def test_without_encoders_a_translation_needs_something_in_common_with_its_source():
    assert checked("Резервные копии шифруются перед загрузкой [1].", BACKUPS).removed
    assert not checked("Функция `create_invoice` создаёт черновик счёта [3].", EVIDENCE).removed


def test_a_providers_embedder_is_never_called():
    class Provider:
        name, is_local = "openai/any", False

        def embed_queries(self, texts):
            raise AssertionError("a request for each sentence")

    class WithProvider(Encoders):
        embedder = Provider()

    answer = checked(
        "Резервные копии шифруются перед загрузкой [1].", BACKUPS, encoders=WithProvider(Settings())
    )
    assert answer.removed == []


def test_a_pronoun_carries_its_subject_to_its_value():
    evidence = evidence_of(
        {"a.md": "Redis хранит сессии. Он слушает порт 6379. Nginx отдаёт файлы. Он слушает порт 81."}
    )
    answer = checked("Redis слушает порт 6379 [1]. Redis слушает порт 81 [1].", evidence)
    assert [removed.text for removed in answer.removed] == ["Redis слушает порт 81."]


def test_twelve_endpoints_with_curl_examples_come_through_whole():
    files, lines = {}, ["**Резюме**", "В billing 12 эндпоинтов в четырёх файлах.", ""]
    things = {"invoice": "счёт", "payment": "платёж", "refund": "возврат", "customer": "клиента"}
    for thing, russian in things.items():
        files[f"billing/{thing}s.py"] = f'router = APIRouter(prefix="/v1/{thing}s")\n'
        for method, tail, verb, does in (
            ("post", "", "create", "создаёт"),
            ("get", "/{item_id}", "read", "возвращает"),
            ("delete", "/{item_id}", "delete", "удаляет"),
        ):
            files[f"billing/{thing}s.py"] += (
                f'\n@router.{method}("{tail}")\ndef {verb}_{thing}(item_id: int):\n'
                f'    """{verb.title()} one {thing}."""\n'
            )
            lines += [
                f"- **`{method.upper()} /v1/{thing}s{tail}`** {does} {russian}.",
                f"  - Метод: `{verb}_{thing}(item_id)`.",
                f"  ```bash\n  curl -X {method.upper()} $BASE_URL/v1/{thing}s{tail and '/7'}\n  ```",
            ]
    evidence = evidence_of(files, intent="list")
    answer = checked("\n".join(lines), evidence, style="engineering", encoders=Encoders(Settings()))
    assert answer.removed == []
    assert answer.answer.count("curl -X") == answer.answer.count("Пример составлен") == 12
    assert_sound(answer, evidence)


@pytest.mark.parametrize(
    ("claim", "stays"),
    [
        ("The secret code is 1234 [1]", True),
        ("The warehouse opens at 09:00 [2]", True),
        ("The warehouse opens at 9 pm [2]", False),
        ("Deliveries are accepted at gate C [2]", False),
    ],
)
def test_english_claims_over_sources_in_both_languages(claim, stays):
    english = "The warehouse opens at 9 am. Deliveries are accepted at gate B. The door code is 77."
    evidence = evidence_of({"secret.txt": "Секретный код: 1234", "depot.md": english})
    assert (checked(f"{claim}.", evidence, "What is known?").removed == []) == stays
