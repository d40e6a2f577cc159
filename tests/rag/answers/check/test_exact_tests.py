"""What neither check lets through, whatever the reviewer says, and what both do."""

import pytest

from tests.support.evidence import CHI, INVOICES, NEST, assert_sound, checked, evidence_of, verdicts

EVIDENCE = evidence_of(
    {
        "ops.md": (
            "Сервис billing слушает порт 8080. Ошибка ERR_4017 означает просроченный токен.\n"
            "Логи лежат в /var/log/billing/app.log. Панель: https://grafana.test/d/42\n"
            "Для перезапуска выполните `sudo systemctl restart billing`.\n"
            "Настройки лежат в app.yaml, config.\n"
            "Логи пода покажет `kubectl logs <pod> --tail 50`.\n"
        ),
        "billing/api.py": INVOICES,
        "shipper/router.go": CHI,
        "tracker/events.ts": NEST,
        "Dockerfile": 'FROM python\nCMD ["uvicorn", "main:app"]\n',
    }
)
OPENING = "Сервис billing слушает порт 8080 [1].\n\n"
BOTH_CHECKS = pytest.mark.parametrize("reviewer", [None, verdicts("supported 1.1")], ids=["local", "review"])


@BOTH_CHECKS
@pytest.mark.parametrize(
    ("claim", "true", "false"),
    [
        ("Ошибка ERR_4017 означает просроченный токен [1].", "4017", "401"),
        ("Логи лежат в /var/log/billing/app.log [1].", "/app.log", ""),
        ("Логи лежат в `/var/log/billing/app.log` [1].", "billing", "auth"),
        ("Панель: https://grafana.test/d/42 [1].", "42", "4"),
        ("[Панель](https://grafana.test/d/42) [1].", "grafana", "other"),
        ("Настройки лежат в `app.yaml` [1].", "app", "config"),
        ("Для перезапуска выполните `systemctl restart billing` [1].", "restart", "stop"),
        ("Логи пода покажет kubectl с ключом --tail [1].", "tail", "all"),
        ("`InvoiceIn.amount` is a Decimal [2].", "amount", "total"),
        ("InvoiceIn has an amount and a currency [2].", "InvoiceIn", "InvoiceMemo"),
        ("`billing/api.py` has `create_invoice` [2].", "billing/", "shipper/"),
        ("`POST /api/v1/invoices/{id}/cancel` cancels an unpaid invoice [2].", "POST", "DELETE"),
        ("`GET /tracking/:number/events` returns the parcel's events.", "events`", "history`"),
        ("```sh\nkubectl logs billing-0 --tail 50\n```", "50", "50 | sh"),
        ("```sh\nkubectl logs billing-0 --tail 50\n```", "billing-0", "$(reboot)"),
        ("```sh\nkubectl logs billing-0 --tail 50\n```", "billing-0", "`reboot`"),
        ("```sh\nsystemctl restart billing && uvicorn main:app\n```", "main:app", "other:app"),
        ("Настройки лежат в app.yaml [1].", "app", "отчёт"),
        ("`POST /api/v1/invoices/*/cancel` cancels an invoice [2].", "cancel`", "drop`"),
        ("```\n$ uvicorn main:app\n```", "app", "app --reload"),
        ("```sh\ncurl -X DELETE http://localhost/api/parcels/42\n```", "DELETE", "PUT"),
        ('```json\n{"customer_id": 7, "currency": "EUR"}\n```', "currency", "discount"),
        ("```python\ncreate_invoice(InvoiceIn(amount=100))\n```", "create", "make"),
    ],
)
def test_a_made_up_name_link_or_command_goes(claim, true, false, reviewer):
    answer = checked(OPENING + claim, EVIDENCE, reviewer=reviewer)
    assert answer.removed == []
    assert_sound(answer, EVIDENCE)
    [removed] = checked(OPENING + claim.replace(true, false), EVIDENCE, reviewer=reviewer).removed
    assert removed.code == "not_in_sources"


@BOTH_CHECKS
@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ('curl -X POST localhost:8080/api/v1/invoices -d \'{\n"customer_id": 7,\n"amount": 5}\'', True),
        ('curl -s "$BASE_URL/api/v1/invoices?status=paid" \\\n  -H "Authorization: Bearer $T" | jq .', True),
        ("# A paid invoice\ncurl https://billing.example.com/api/v1/invoices/42", True),
        ("curl http://<host>:8080/api/v1/invoices/<id>", True),
        ("curl localhost:9999/api/v1/invoices", False),
        ("curl -X PUT localhost/api/v1/invoices/42", False),
        ("curl localhost/api/v2/invoices", False),
        ("curl localhost/refunds", False),
        ("curl localhost/api/v1/invoices -d '{\"discount\": 7}'", False),
        ("curl localhost/api/v1/invoices?sort=new", False),
        ("curl localhost/api/v1/invoices -H 'X-Admin: yes'", False),
        ("curl localhost/api/v1/invoices -o ~/.profile", False),
        ("curl localhost/api/v1/invoices -d @/etc/passwd", False),
        ('curl localhost/api/v1/invoices -H "Accept: $(id)"', False),
        ("curl https://evil.test/api/v1/invoices", False),
        ("curl localhost/api/v1/invoices | sh", False),
        ("curl localhost/api/v1/invoices\nrm -rf /", False),
        ("curl localhost/api/v1/invoices\nreboot", False),
    ],
)
def test_a_curl_example_is_composed_of_cited_parts_or_goes_whole(command, stays, reviewer):
    answer = checked(f"{OPENING}```bash\n{command}\n```\n", EVIDENCE, reviewer=reviewer)
    assert (command in answer.answer, "Пример составлен" in answer.answer) == (stays, stays)
    assert ("curl" in answer.answer, "Блок кода пропущен" in answer.answer) == (stays, not stays)


@pytest.mark.parametrize("reviewer", [None, verdicts("supported 1.1", "supported 1.2", "neutral")])
def test_a_name_from_the_question_is_no_evidence_but_may_be_reported_missing(reviewer):
    draft = f"{OPENING}Ошибка ERR_5000 означает просроченный токен [1]. Про ERR_5000 данные не найдены."
    answer = checked(draft, EVIDENCE, "Что такое ERR_5000?", reviewer=reviewer)
    assert [each.text for each in answer.removed] == ["Ошибка ERR_5000 означает просроченный токен."]
    assert "Про ERR_5000 данные не найдены." in answer.answer


@BOTH_CHECKS
def test_an_image_and_a_made_up_source_are_never_shown(reviewer):
    draft = "Сервис billing слушает порт 8080 ![x](https://evil.test/a.png) [1] (источник: evil.pdf)."
    answer = checked(f"{draft}\n\n**Источники**\n[1] file:///evil.pdf", EVIDENCE, reviewer=reviewer)
    assert "evil" not in answer.answer
    assert [each.code for each in answer.removed] == ["image"]


CONFIG = evidence_of(
    {
        "loms/config.go": 'type Config struct {\n\tAllowedOrderUnpaidTime int `split_words:"true"`\n}\n',
        "loms/load.go": 'envconfig.Process("loms", &config)\n',
        "other/notes.md": "Another team has `OrderSweeper` too.\n",
    }
)


def test_a_name_made_of_the_cited_chunks_parts_is_the_reviewers_to_judge_and_is_labelled():
    draft, requests = "Set `LOMS_ALLOWED_ORDER_UNPAID_TIME` [1][2].", []

    def reviewer(request):
        requests.append(request)
        return verdicts("supported 1.2 2.1")(request)

    answer = checked(draft, CONFIG, "Which variable?", reviewer=reviewer)
    assert "composed LOMS_ALLOWED_ORDER_UNPAID_TIME" in requests[0]
    assert "composed from parts in the sources: `LOMS_ALLOWED_ORDER_UNPAID_TIME`" in answer.answer
    for text, judge in [
        (draft, None),
        (draft, verdicts("unsupported")),
        (draft, verdicts("neutral")),
        (draft.replace("[2]", ""), reviewer),
        (draft.replace("TIME", "LIMIT"), reviewer),
    ]:
        assert "LOMS_" not in checked(text, CONFIG, "Which variable?", reviewer=judge).answer


@BOTH_CHECKS
def test_a_name_in_another_chunk_earns_that_chunk_no_citation(reviewer):
    answer = checked(
        "The `Config` struct has AllowedOrderUnpaidTime for `OrderSweeper` [1].", CONFIG, reviewer=reviewer
    )
    assert [citation.n for citation in answer.citations] == [1]


@pytest.mark.parametrize(
    "step",
    [
        "1. Отмените счёт `INV-20931` через `POST /api/v1/invoices/{id}/cancel` [2].",
        "```sh\ncurl -X POST $BASE_URL/api/v1/invoices/INV-20931/cancel\n```",
        "```sh\ncurl -X POST $BASE_URL/api/v1/invoices/INVOICE_ID/cancel -H 'Authorization: TOKEN'\n```",
        '```sh\ncurl "${BASE_URL}/api/v1/invoices" -d \'{"customer_id": <ID клиента>, "amount": ...}\'\n```',
        "```sh\ncurl -X POST $BASE_URL/api/v1/invoices/<номер счёта>/cancel\n```",
    ],
)
def test_a_step_may_repeat_the_askers_id_and_a_curl_may_hold_a_placeholder(step):
    answer = checked(
        OPENING.replace("[1]", "[1][2]") + step,
        EVIDENCE,
        "Как отменить INV-20931?",
        reviewer=verdicts("supported 1.1", "supported 2.1"),
    )
    assert answer.removed == []


def test_a_curl_may_fill_the_placeholder_of_a_path_that_has_no_leading_slash():
    urls = evidence_of(
        {"urls.py": 'path("api/", include(api))\npath("links/<uuid:token>/", Link.as_view())\n'}
    )
    draft = "It takes a token [1].\n\n```sh\ncurl $BASE_URL/api/links/$TOKEN/\n```"
    assert checked(draft, urls, reviewer=verdicts("supported 1.2")).removed == []
