"""A list is about the service that the question spells out, as those that the map offers do."""

import re

from tests.support.asking import ask

FILES = {
    "shop/compose.yml": """\
services:
  orders-api: {build: api, depends_on: [db]}
  orders-worker: {image: worker, depends_on: [queue]}
  db: {image: postgres}
  queue: {image: rabbitmq}
""",
    "shop/api/app.py": "import os\n",
    "mail/compose.yml": "services:\n  sender: {build: sender, depends_on: [db]}\n  db: {image: postgres}\n",
    "mail/sender/app.py": "import os\n",
}


def test_a_name_in_full_leaves_out_namesakes_and_similar_names(base_of, no_encoders):
    base_of(FILES)
    expected = {
        "Who calls mail/db?": {"sender → mail/db"},
        "Кто вызывает db?": {"sender → mail/db", "orders-api → shop/db"},
        "От чего зависит orders-api?": {"orders-api → shop/db"},
    }
    listed = {question: set(re.findall(r"`(\S+ → \S+)`", ask(question).answer)) for question in expected}
    assert listed == expected


def test_a_service_that_the_base_has_never_heard_of_gets_no_other_services_list(base_of):
    routes = 'from flask import Flask\napp = Flask(__name__)\n\n@app.get("/orders")\ndef orders(): ...\n'
    base_of({**FILES, "shop/api/app.py": routes})
    assert "GET /orders" in ask("Which endpoints does orders-api have?").answer
    assert not ask("Which endpoints does ledger have?").found
