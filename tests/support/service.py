"""The chat service on a real loopback socket, in a thread of the test's process."""

import json
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from istok.api.app import create_app
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from istok.rag.store.access.callers import Tokens

SESSIONS = "/api/v1/chat/sessions"
SECRET = "Секретный код: 1234\n"
QUESTION = "Какой секретный код?"


class ServiceClient(httpx.Client):
    def acting_as(self, token):
        self.headers["Authorization"] = f"Bearer {token}"
        return self

    def new_chat(self, **body):
        response = self.post(SESSIONS, json=body)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def send_message(self, chat, content=QUESTION, **body):
        return self.post(f"{SESSIONS}/{chat}/message", json={"content": content, **body})

    def ask(self, chat, content=QUESTION, **body):
        response = self.send_message(chat, content, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def streamed(self, chat, content=QUESTION, **body):
        return self.stream(
            "POST", f"{SESSIONS}/{chat}/message", json={"content": content, "stream": True, **body}
        )

    def unanswered(self, chat):
        return self.get(f"{SESSIONS}/{chat}").raise_for_status().json()["unanswered"]

    def messages(self, chat):
        return self.get(f"{SESSIONS}/{chat}").raise_for_status().json()["messages"]


def events_of(response):
    """The (name, data) pairs of a stream, as they arrive."""
    name = None
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def ingested(folder):
    ingest(open_base(), [str(folder)])
    return folder


def make_token(user, *sources):
    return Tokens(open_base().database).create(user, [str(source) for source in sources])


@contextmanager
def running_service(prepare=lambda address: None, sync_every=None):
    """`prepare` is told the address before the service reads its settings."""
    # Naming the protocol is what makes asyncio switch Nagle's delay off.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        prepare(address)
        app = create_app(sync_every)
        config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with ServiceClient(base_url=address, timeout=120, trust_env=False, verify=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
