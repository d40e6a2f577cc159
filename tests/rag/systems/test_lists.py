"""Lists from the map as answers."""

from istok.agents import answer
from tests.support.systems import services_of

APP = "import nats\nfrom fastapi import FastAPI\napp = FastAPI()\n"
FILES = {
    "orders/main.py": APP
    + '@app.get("/carts")\ndef carts(): ...\n'
    + '@app.post("/checkout")\ndef checkout():\n    bus.publish("cart.paid", b"")\n',
    "mailer/main.py": APP
    + '@app.get("/letters")\ndef letters(): ...\n@app.post("/orders/notify")\ndef notify(): ...\n'
    + 'def listen():\n    bus.subscribe("cart.paid")\n',
    "mailer/beat.py": 'BEAT = {"nightly": {"task": "mailer.send_digest", "schedule": 3600}}\n',
}


def test_a_list_is_of_what_was_asked_and_says_when_it_is_partial(setup, write_files):
    services_of(write_files(FILES | {f"{name}/Dockerfile": "FROM x" for name in ("orders", "mailer")}))
    assert "cart.paid → mailer" in answer("Who consumes cart.paid?").answer
    narrowed = answer("What endpoints does mailer have for orders?").answer
    assert "POST /orders/notify" in narrowed and "/checkout" not in narrowed
    assert "may be incomplete" in narrowed
    both = answer("What endpoints do orders and mailer have?").answer
    assert "POST /checkout" in both and "GET /letters" in both and "may be incomplete" not in both
    periodic = answer("Какие периодические задачи есть в mailer?").answer
    assert "send_digest" in periodic and "GET /letters" not in periodic
