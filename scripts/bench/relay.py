"""An OpenAI-compatible server on loopback that records requests as files and replays replies from files.

    python scripts/bench/relay.py FOLDER -- istok eval SET

It runs the command with OPENAI_BASE_URL pointing at itself; with no command it serves until Ctrl-C.
A request with no reply yet is written to FOLDER/<name>.request.txt and fails with status 400. Have any model
write FOLDER/<name>.reply.txt, and run the command again, until no request is left unanswered.
With --wait SECONDS, a request waits that long for its reply, so one run is enough.
A reply is the model's text or, to call tools, {"tool_calls": [{"name": "...", "arguments": {...}}]}.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def as_text(request: Json) -> str:
    """All that a model would read. Call ids are left out, since they differ from run to run."""
    parts = []
    for message in request["messages"]:
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "\n".join(part.get("text", "") for part in content)
        calls = [json.dumps(call["function"], ensure_ascii=False) for call in message.get("tool_calls") or ()]
        parts.append("\n".join([f"===== {message['role']} =====", content, *calls]))
    if request.get("tools") and request.get("tool_choice") != "none":
        tools = [tool["function"] for tool in request["tools"]]
        parts.append("===== tools =====\n" + json.dumps(tools, ensure_ascii=False, indent=1, sort_keys=True))
    return "\n\n".join(parts) + "\n"


def as_message(reply: str) -> Json:
    try:
        calls = json.loads(reply)["tool_calls"]
    except (ValueError, KeyError, TypeError):
        return {"role": "assistant", "content": reply}
    functions = [{"name": call["name"], "arguments": json.dumps(call["arguments"])} for call in calls]
    listed = [
        {"index": index, "id": f"call_{index}", "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


class Relay(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, folder: Path, port: int, wait: float) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.folder, self.wait = folder, wait
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replayed: set[str] = set()
        self.unanswered: set[str] = set()


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def log_message(self, *arguments: object) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self._fail(404, "the relay serves only /chat/completions")
            return
        text = as_text(request)
        name = hashlib.sha256(text.encode()).hexdigest()[:12]
        reply = self.server.folder / f"{name}.reply.txt"
        if not reply.is_file():
            (self.server.folder / f"{name}.request.txt").write_text(text, encoding="utf-8")
        end = time.monotonic() + self.server.wait
        while not reply.is_file() and time.monotonic() < end:
            time.sleep(1)
        if not reply.is_file():
            self.server.unanswered.add(name)
            self._fail(400, f"the relay has no {reply.name} yet")
            return
        self.server.replayed.add(name)
        message = as_message(reply.read_text(encoding="utf-8-sig").strip())
        finish = "tool_calls" if "tool_calls" in message else "stop"

        def completion(kind: str, **choice: object) -> str:
            head = {"id": name, "object": kind, "created": 0, "model": request["model"]}
            return json.dumps({**head, "choices": [{"index": 0, **choice}]})

        if request.get("stream"):
            events = [
                completion("chat.completion.chunk", delta=message, finish_reason=None),
                completion("chat.completion.chunk", delta={}, finish_reason=finish),
                "[DONE]",
            ]
            self._send(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")
        else:
            self._send(200, completion("chat.completion", message=message, finish_reason=finish))

    def _fail(self, status: int, message: str) -> None:
        self._send(status, json.dumps({"error": {"message": message}}))

    def _send(self, status: int, body: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def running(folder: Path, port: int = 0, wait: float = 0) -> Iterator[Relay]:
    folder.mkdir(parents=True, exist_ok=True)
    with Relay(folder, port, wait) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--wait", type=float, default=0)
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    status = 0
    with running(options.folder, options.port, options.wait) as relay:
        if options.command:
            # The other providers would be chosen first. One that `.env` names still is, so run it elsewhere.
            chosen = {"ISTOK_MODEL": "", "GOOGLE_API_KEY": "", "OPENAI_API_KEY": "no-key-is-needed"}
            environment = {**os.environ, **chosen, "OPENAI_BASE_URL": relay.url}
            status = subprocess.run(options.command, env=environment, check=False).returncode
        else:
            print(f"OPENAI_BASE_URL={relay.url}", flush=True)
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
    print(f"Replayed {len(relay.replayed)}; {len(relay.unanswered)} await a reply.", file=sys.stderr)
    return status or int(bool(relay.unanswered))


if __name__ == "__main__":
    sys.exit(main())
