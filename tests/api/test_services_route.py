"""GET /api/v1/services: the map, within the caller's limit."""

import threading
from concurrent.futures import ThreadPoolExecutor

from istok.rag.systems import listing
from tests.support.service import ingested, make_token, running_service

SERVICES = "/api/v1/services"
FILES = {
    "shop/compose.yml": "services:\n  orders:\n    build: orders\n    links: [db]\n  db:\n    image: pg\n",
    "shop/orders/app.py": 'app = FastAPI()\n\n@app.get("/orders")\ndef orders(): ...\n',
    # It calls the shop and has a namesake of its database.
    "payroll/compose.yml": "services:\n  salaries:\n    build: salaries\n    environment:\n"
    "      SHOP_URL: http://orders\n  db:\n    image: pg\n",
    "payroll/salaries/app.py": 'app = FastAPI()\n\n@app.get("/bonuses")\ndef bonuses(): ...\n',
}


def test_each_caller_gets_the_map_of_their_own_files(setup, no_encoders, write_files, monkeypatch):
    kb = write_files(FILES)
    shop, payroll = ingested(kb / "shop"), ingested(kb / "payroll")
    tokens = {"all": make_token("all"), "shop": make_token("shop", shop), "pay": make_token("pay", payroll)}
    with running_service() as client:
        assert client.get(SERVICES).status_code == 401
        # The second round comes from the cache, which by then holds all three maps.
        for _ in range(2):
            replies = {user: client.acting_as(token).get(SERVICES) for user, token in tokens.items()}
            maps = {user: {s["name"]: s for s in each.json()["services"]} for user, each in replies.items()}
            assert list(maps["all"]) == ["orders", "payroll/db", "salaries", "shop/db"]
            assert [call["service"] for call in maps["all"]["orders"]["callers"]] == ["salaries"]
            assert list(maps["shop"]) == ["db", "orders"]
            assert not [word for word in ("payroll", "salaries", "bonuses") if word in replies["shop"].text]
            assert list(maps["pay"]) == ["db", "salaries"]
            assert maps["pay"]["salaries"]["calls"] == []
            assert "/shop" not in replies["pay"].text

        (endpoint,) = maps["shop"]["orders"]["endpoints"]
        passage = client.acting_as(tokens["shop"]).get(f"/api/v1/chunks/{endpoint['chunk_id']}").json()
        lines = dict(zip(passage["places"], passage["text"].split("\n"), strict=True))
        assert lines[endpoint["uri"].partition("#")[2]] == '@app.get("/orders")'

        # Other requests are answered while a map is being put together.
        started, resume, load_map = threading.Event(), threading.Event(), listing.load_map
        monkeypatch.setattr(listing, "load_map", lambda *a: (started.set(), resume.wait(20), load_map(*a))[2])
        with ThreadPoolExecutor(1) as pool:
            slow = pool.submit(client.get, SERVICES)
            assert started.wait(20)
            assert client.get("/healthz", timeout=10).status_code == 200
            resume.set()
            assert slow.result().status_code == 200
