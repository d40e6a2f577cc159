"""A loopback server that speaks the Gemini and OpenAI protocols, with scripted replies.

    with model_server("openai", monkeypatch) as server:     # or "gemini", "litellm"
        server.script("Код: 1234 [1].")                     # in order; the last one repeats
        server.script(Failure(503), Reply("...", finish="length"), lambda request: request.chunks[0].text)
        ...
        server.requests[0].prompt, .system, .chunks, .body, .headers;  server.waits

The retry policy's pauses are recorded in `waits` and not slept, in this process. For another process, pass it
`server.environment`, which `monkeypatch` has also set.
"""

import base64
import json
import re
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from istok.rag.providers.retrying import abilities_of

KEY = "test-key-0123456789"
PROVIDERS = ("gemini", "openai")

_GEMINI_FINISH = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}


@dataclass
class Reply:
    text: str = ""
    # "stop", "length" or "content_filter". None ends a stream with no closing event, and "drop" breaks the
    # connection.
    finish: str | None = "stop"
    thinking: str = ""
    # With `resume`, the reply stops at a "|" in the text (or before its first byte) until the event is set.
    resume: threading.Event | None = None
    # Tool calls, each a name and its arguments.
    calls: tuple = ()
    prompt_tokens: int = 100
    # A stream first thinks aloud for this many seconds, in small pieces.
    thinks_for: float = 0
    # It comes as one JSON body even when a stream was asked for.
    whole: bool = False


def searching(*queries, text=""):
    """A reply that calls the search tool."""
    return Reply(text, calls=tuple(("search_knowledge_base", {"query": query}) for query in queries))


def calling(tool, **arguments):
    """A reply that calls one tool."""
    return Reply(calls=((tool, arguments),))


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)
    details: list = field(default_factory=list)
    code: str = ""


@dataclass
class Raw:
    """A 200 with a body of one's own."""

    body: str
    content_type: str = "application/json"


@dataclass
class SentChunk:
    n: int
    file: str
    text: str


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def is_gemini(self):
        return "/models/" in self.path

    @property
    def streams(self):
        return "streamGenerateContent" in self.path or bool(self.body.get("stream"))

    @property
    def system(self):
        if self.is_gemini:
            return self.body["systemInstruction"]["parts"][0]["text"]
        return self.body["messages"][0]["content"]

    @property
    def prompt(self):
        """Everything but the system instruction."""
        if self.is_gemini:
            parts = [part for content in self.body["contents"] for part in content["parts"]]
            return "\n".join(part.get("text") or json.dumps(part, ensure_ascii=False) for part in parts)
        return "\n".join(message.get("content") or "" for message in self.body["messages"][1:])

    @property
    def chunks(self):
        found = re.findall(
            r'<chunk cite="\[(\d+)\]" file="([^"]*)"[^\n]*>\n(.*?)\n</chunk>', self.prompt, re.S
        )
        return [SentChunk(int(n), file, text) for n, file, text in found]

    def cite(self, words):
        """The marker of the first chunk that holds `words`."""
        return next(f"[{chunk.n}]" for chunk in self.chunks if words in chunk.text)

    @property
    def texts(self):
        """What an embedding request asks to embed."""
        if self.is_gemini:
            return [item["content"]["parts"][0]["text"] for item in self.body["requests"]]
        return self.body["input"]


def vector_of(text):
    """A bag of words, so that texts that share words come out close."""
    vector = [0.01] * 64
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 64] += 1
    return vector


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.waits = []
        self._replies = [Reply()]
        self._lock = threading.Lock()
        openai = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.url}/v1"}
        self.environment = {
            "gemini": {"GOOGLE_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.url},
            "openai": openai,
            "litellm": {**openai, "ISTOK_MODEL": "openai/scripted"},
        }[provider]
        # A scripted reply is a draft. A test of the review sets this back, and scripts the review too.
        self.environment["ISTOK_CHECK"] = "local"

    def script(self, *replies):
        """Each is a text, a Reply, a Failure, a Raw, or a function of the Request that gives one of those."""
        self._replies = list(replies)

    def next_reply(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(request) if callable(reply) else reply
        return Reply(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        # A client that has timed out or been cancelled is gone by the time the reply is written.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        # LiteLLM asks Ollama about the model first.
        reply = Raw("{}") if self.path == "/api/show" else self.server.next_reply(request)
        if isinstance(reply, Failure):
            error = {"code": reply.code or reply.status, "message": reply.message, "details": reply.details}
            self._send(reply.status, json.dumps({"error": error}), reply.headers)
        elif isinstance(reply, Raw):
            self._send(200, reply.body, {"Content-Type": reply.content_type})
        elif "embed" in self.path.lower().rpartition("/")[2]:
            self._send(200, json.dumps(_embeddings(request)))
        elif self.path == "/api/chat":
            message = {"role": "assistant", "content": reply.text}
            self._send(200, json.dumps({"model": body["model"], "message": message, "done": True}) + "\n")
        elif reply.whole:
            self._reply_whole(Request(self.path, request.headers, {**body, "stream": False}), reply)
        elif request.streams:
            self._stream(request, reply)
        else:
            self._reply_whole(request, reply)

    def _send(self, status, text, headers=()):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **dict(headers)}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _reply_whole(self, request, reply):
        text = reply.text
        if reply.resume:
            reply.resume.wait(60)
            text = text.replace("|", "", 1)
        if reply.finish == "drop":
            self.close_connection = True
        else:
            self._send(200, json.dumps(_message(request, text, reply.thinking, reply.finish, reply)))

    def _stream(self, request, reply):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        before, after = "", reply.text
        if reply.resume and "|" in reply.text:
            before, _, after = reply.text.partition("|")
        end = time.monotonic() + reply.thinks_for
        while time.monotonic() < end:
            self._event(json.dumps(_message(request, "", f"{time.monotonic()} ")))
            time.sleep(0.05)
        if reply.thinking:
            self._event(json.dumps(_message(request, "", reply.thinking)))
        self._pieces(request, before)
        if reply.resume:
            reply.resume.wait(60)
        self._pieces(request, after)
        if reply.finish == "drop":
            self.close_connection = True
            return
        if reply.finish:
            self._event(json.dumps(_message(request, "", finish=reply.finish, reply=reply)))
            if not request.is_gemini:
                self._event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _pieces(self, request, text):
        # An odd size, so that markers and words are split.
        for start in range(0, len(text), 7):
            self._event(json.dumps(_message(request, text[start : start + 7])))

    def _event(self, data):
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))


def signature_of(arguments):
    """The thought signature that the server gives a call with these arguments."""
    return base64.b64encode(b"signed%d" % zlib.crc32(json.dumps(arguments).encode())).decode()


def _message(request, text, thinking="", finish=None, reply=None):
    calls, read = (reply.calls, reply.prompt_tokens) if reply else ((), 100)
    if request.is_gemini:
        parts = [{"text": thinking, "thought": True}] * bool(thinking) + [{"text": text}] * bool(text)
        parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
        if calls:
            # Gemini signs only the first of the calls that it makes at once.
            parts[-len(calls)]["thoughtSignature"] = signature_of(calls[0][1])
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        if finish:
            candidate["finishReason"] = _GEMINI_FINISH[finish]
        usage = {"promptTokenCount": read, "candidatesTokenCount": 10, "totalTokenCount": 110}
        return {"candidates": [candidate], "usageMetadata": usage}
    message = {"role": "assistant", "content": text, **({"reasoning_content": thinking} if thinking else {})}
    if calls:
        finish = "tool_calls"
        message["tool_calls"] = [
            {
                "index": n,
                "id": f"call_{len(request.body['messages'])}_{n}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for n, (name, given) in enumerate(calls)
        ]
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion.chunk" if request.streams else "chat.completion",
        "created": 1,
        "model": request.body["model"],
        "choices": [
            {"index": 0, "delta" if request.streams else "message": message, "finish_reason": finish}
        ],
        "usage": {"prompt_tokens": read, "completion_tokens": 10, "total_tokens": 110} if finish else None,
    }


def _embeddings(request):
    vectors = [vector_of(text) for text in request.texts]
    if request.is_gemini:
        return {"embeddings": [{"values": vector} for vector in vectors]}
    data = [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)]
    usage = {"prompt_tokens": 1, "total_tokens": 1}
    # The protocol promises the indexes, not the order.
    return {"object": "list", "model": request.body["model"], "data": data[::-1], "usage": usage}


@contextmanager
def model_server(provider, monkeypatch=None):
    """A running server. With `monkeypatch`, the settings point at it and retries do not wait."""
    server = ModelServer(provider)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    if monkeypatch:

        async def record_wait(seconds):
            server.waits.append(seconds)

        monkeypatch.setattr("istok.rag.providers.retrying.sleep", server.waits.append)
        monkeypatch.setattr("istok.rag.providers.retrying.async_sleep", record_wait)
        abilities_of.cache_clear()
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
