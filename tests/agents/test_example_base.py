"""examples/kb with the real encoders: what a newcomer's first questions bring."""

import re

import pytest

from istok.agents import answer
from tests.support.entry_points import EXAMPLES, fill
from tests.support.model_servers import model_server

INTERFACES = "какие интерфейсы есть в billing и как их вызвать?"

# Function, method, route, and a faithful Russian description.
ENDPOINTS = [
    ("create_invoice", "POST", "/v1/invoices", "выставляет счёт; сумма в копейках, срок оплаты — 14 дней"),
    ("get_invoice", "GET", "/v1/invoices/{invoice_id}", "возвращает счёт и его статус"),
    ("void_invoice", "POST", "/v1/invoices/{invoice_id}/void", "отменяет неоплаченный счёт"),
    ("create_payment", "POST", "/v1/payments", "блокирует сумму счёта на карте; при отказе — `ERR_4017`"),
    ("capture_payment", "POST", "/v1/payments/{payment_id}/capture", "списывает заблокированные деньги"),
    ("list_payments", "GET", "/v1/payments", "возвращает платежи клиента, начиная с новых"),
    ("create_refund", "POST", "/v1/refunds", "возвращает платёж целиком или частично в течение 90 дней"),
    ("get_refund", "GET", "/v1/refunds/{refund_id}", "показывает состояние возврата"),
    ("approve_refund", "POST", "/v1/refunds/{refund_id}/approve", "подтверждает возврат больше 50000 рублей"),
    ("create_subscription", "POST", "/v1/subscriptions", "подписывает клиента на тариф"),
    ("change_plan", "PATCH", "/v1/subscriptions/{subscription_id}", "переводит на другой тариф"),
    ("cancel_subscription", "DELETE", "/v1/subscriptions/{subscription_id}", "прекращает продление подписки"),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")


@pytest.fixture(autouse=True)
def examples(setup, home, monkeypatch):
    monkeypatch.setenv("ISTOK_HOME", str(home))
    fill(EXAMPLES)


def curl(method, route):
    return f'curl -X {method} "$BASE_URL{route}"'


def faithful_answer(request):
    items = [
        f"- `{method} {route}` (`{function}`) — {purpose} {request.cite(f'def {function}(')}.\n"
        f"  ```bash\n  {curl(method, route)}\n  ```"
        for function, method, route, purpose in ENDPOINTS
    ]
    summary = f"Сервис billing выставляет счета через `/v1/invoices` {request.cite('def create_invoice(')}."
    return "\n\n".join(["**Резюме**", summary, "\n".join(items), "**Итог**", "Начните с invoices.py."])


def test_all_twelve_endpoints_reach_the_model_and_a_faithful_answer_comes_through_whole(monkeypatch):
    code = "".join(path.read_text(encoding="utf-8") for path in (EXAMPLES / "billing" / "api").glob("*.py"))
    assert sorted(re.findall(r"def (\w+)", code)) == sorted(endpoint[0] for endpoint in ENDPOINTS)

    with model_server("gemini", monkeypatch) as server:
        server.script(faithful_answer)
        result = answer(INTERFACES)

    [request] = server.requests
    assert len(request.chunks) <= 20
    assert result.removed == []
    for function, method, route, purpose in ENDPOINTS:
        assert f'@router.{method.lower()}("{route}")\ndef {function}(' in request.prompt
        assert purpose in result.answer
        assert curl(method, route) in result.answer
    cited = {citation.source for citation in result.citations}
    assert cited == {"invoices.py", "payments.py", "refunds.py", "subscriptions.py"}


def test_with_no_model_the_interfaces_are_still_listed():
    text = answer(INTERFACES).answer
    assert [route for _, _, route, _ in ENDPOINTS if route not in text] == []


@pytest.mark.parametrize(
    ("question", "words", "source"),
    [
        ("Сколько дней хранятся резервные копии?", "35 days", "backups.md"),
        ("How long does an on-call shift last?", "одну неделю", "on-call.md"),
        ("Что значит ERR_4033?", "The refund is larger than the payment", "README.md"),
        ("Как откатить релиз billing?", "helm rollback billing", "billing-rollback.md"),
        ("Почему дублировались письма?", "тайм-аута очереди", "team-chat.json, message_123"),
    ],
)
def test_questions_are_answered_across_languages_and_formats(question, words, source):
    text = answer(question).answer
    assert words in text
    assert f"(источник: {source})" in text


def test_the_readmes_questions_get_their_own_sources_alone():
    assert [each.source for each in answer("Сколько дней хранятся резервные копии?").citations] == [
        "backups.md"
    ]
    assert "`storefront → billing`" in answer("кто ходит в биллинг?").answer
