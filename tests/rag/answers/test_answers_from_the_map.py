import pytest

from tests.support.asking import ask
from tests.support.evidence import CHI, INVOICES, body_of

COMPOSE = """\
services:
  billing:
    build: ./billing
  parcels:
    build: ./parcels
  checkout:
    build: ./checkout
    environment:
      CART_TTL: "900"
"""
CHECKOUT = """\
import os

import httpx

RETRY_LIMIT = int(os.getenv("RETRY_LIMIT", "3"))


def pay(order):
    return httpx.post("http://billing:8000/api/v1/invoices", json=priceOrder(order))


def ship(order):
    return httpx.post("http://parcels:8080/api/parcels", json=order)
"""
FILES = {
    "compose.yaml": COMPOSE,
    "billing/api.py": INVOICES,
    "billing/main.py": "from api import router\n\napp = FastAPI()\napp.include_router(router)\n",
    "billing/schema.sql": "CREATE TABLE invoices (due_date date);\n\nCREATE TABLE refunds (id int);\n",
    "billing/tests/test_api.py": '@router.get("/fake")\ndef fake():\n    priceOrder(1)\n',
    "parcels/router.go": CHI,
    "checkout/flow.py": CHECKOUT,
    "checkout/prices.py": "def priceOrder(order):\n    return order.total\n",
}


@pytest.fixture(autouse=True, params=["encoders", "keywords"])
def base(request, base_of):
    if request.param == "keywords":
        request.getfixturevalue("no_encoders")
    base_of(FILES)


def test_endpoints_are_those_of_the_named_service_with_full_paths_and_handlers():
    for question in ("Какие интерфейсы есть в billing?", "какие ручки у биллинга"):
        text = body_of(ask(question))
        assert "`POST /api/v1/invoices`" in text
        assert "`POST /api/v1/invoices/{invoice_id}/cancel`" in text
        assert "Обработчик: `create_invoice`" in text
        assert "Принимает: `InvoiceIn`" in text
        assert "fake" not in text
        assert "parcels" not in text
    assert "`DELETE /api/parcels/{id}`" in ask("Which endpoints does parcels expose?").answer
    assert not ask("Какие интерфейсы есть в warehouse?").found


def test_callers_dependencies_variables_tables_and_contracts_are_listed_with_their_lines():
    callers = ask("кто ходит в billing?")
    assert "`checkout → billing`" in callers.answer
    assert [(each.source, each.lines) for each in callers.citations] == [("flow.py", (9, 9))]
    assert [each.source for each in ask("кто вызывает priceOrder").citations] == ["flow.py"]
    expected = {
        "от чего зависит checkout": ["checkout → billing", "checkout → parcels"],
        "какие переменные окружения у checkout": ["RETRY_LIMIT=3", "CART_TTL=900"],
        "какие колонки в таблице invoices": ["due_date date"],
        "какие поля в теле запроса у create_invoice": ["POST /api/v1/invoices", "amount: Decimal"],
    }
    for question, parts in expected.items():
        text = ask(question).answer
        assert [part for part in parts if part not in text] == [], question
