"""An endpoint on a thread whose every reply a test can shape, and which keeps its own counts."""

import contextlib
import json
import select
import socket
import threading
import time
import zlib
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.exchanges import chunk, completion, events, usage

WINDOW = 4096


@dataclass(frozen=True)
class Script:
    status: int = 200
    ttft_s: float = 0.0
    gap_s: float = 0.0
    opening: str = ""  # the first token's text
    tokens: int | None = None  # of each reply, whatever its cap
    word: str = " tick"
    delta: object = None  # (text) -> the delta that carries it, in place of content
    closes_after_s: float | None = None  # the connection, unannounced
    finish: str = "length"
    tokens_per_chunk: int = 1
    usage: bool = True
    extra_total: int = 0
    framing: str = "chunked"  # or "close", or "gzip"
    fault: str | None = None  # after two chunks: "cut", "end", "done", "error" or "hang"; at once: "drop"
    odd_chunk: dict = field(default_factory=dict)  # changes to the fifth
    refuses: tuple[str, ...] = ()


@dataclass
class Endpoint:
    script: Script
    vary: object = None  # (number of the call, its body) -> changes to the script
    url: str = ""
    card: dict = field(default_factory=lambda: {"max_model_len": WINDOW})
    bodies: list = field(default_factory=list)
    heads: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)
    errors: int = 0
    tokens: int = 0
    connections: int = 0
    open_calls: int = 0
    most_open_calls: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)
    closing: threading.Event = field(default_factory=threading.Event)

    def count(self, **steps):
        with self.lock:
            for name, step in steps.items():
                setattr(self, name, getattr(self, name) + step)
            self.most_open_calls = max(self.most_open_calls, self.open_calls)


def prompt_tokens(body):
    """Two for each word, so that a generator which assumes one is caught."""
    return 2 * len(str(body.get("messages") or body.get("prompt") or body.get("input")).split())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.endpoint = self.server.endpoint
        self.endpoint.count(connections=1)
        with contextlib.suppress(OSError):
            super().handle()

    def do_CONNECT(self):
        self.endpoint.heads.append((self.requestline, self.headers))
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        self.close_connection = True

    def do_GET(self):
        self._json({"data": [{"id": name} | self.endpoint.card for name in ("m", "embedder")]})

    def do_POST(self):
        endpoint, body = self.endpoint, json.loads(self.rfile.read(int(self.headers["content-length"])))
        with endpoint.lock:
            endpoint.bodies.append(body)
            endpoint.heads.append((self.requestline, self.headers))
            endpoint.arrivals.append(time.monotonic())
            changes = endpoint.vary(len(endpoint.bodies), body) if endpoint.vary else None
        endpoint.count(open_calls=1)
        try:
            self._answer(body, replace(endpoint.script, **changes or {}))
        finally:
            endpoint.count(open_calls=-1)
        if endpoint.script.closes_after_s is not None:
            time.sleep(endpoint.script.closes_after_s)
            self.close_connection = True

    def _answer(self, body, script):
        cap = script.tokens or body.get("max_tokens", 0)
        counts = usage(prompt_tokens(body), cap)
        counts["total_tokens"] += script.extra_total
        refused = any(name in body for name in script.refuses)
        if script.fault == "drop":
            self.endpoint.count(errors=1)
            self.close_connection = True
        elif refused or script.status != 200:
            self.endpoint.count(errors=not refused)
            error = {
                "message": f"<b>No</b> {self.headers['authorization']}",
                "type": "error",
                "param": None,
                "code": None,
            }
            self._json({"error": error}, 400 if refused else script.status)
        elif urlsplit(self.path).path.endswith("/embeddings"):
            self._json(
                {"object": "list", "model": "embedder", "data": [{"index": 0, "embedding": [1.0]}], "usage": counts}
            )
        elif body.get("stream"):
            self._stream(script, cap, counts if script.usage and "stream_options" in body else None)
        else:
            self.endpoint.count(tokens=cap)
            counts = counts if script.usage else None
            self._json(completion(script.word * cap, script.finish, usage=counts, created=int(time.time())))

    def _json(self, body, status=200):
        data = json.dumps(body).encode()
        head = f"HTTP/1.1 {status} X\r\ncontent-type: application/json\r\ncontent-length: {len(data)}\r\n\r\n"
        self.wfile.write(head.encode() + data)

    def _stream(self, script, cap, counts):
        framing = {"chunked": "transfer-encoding: chunked", "close": "connection: close"}.get(
            script.framing, "transfer-encoding: chunked\r\ncontent-encoding: gzip"
        )
        self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n{framing}\r\n\r\n".encode())
        packer, now = zlib.compressobj(wbits=31), int(time.time())

        def frame(data):
            self.wfile.write(data if script.framing == "close" else b"%x\r\n%s\r\n" % (len(data), data))

        def send(*items, **changes):
            for data in events(*(item | {"created": now} | changes if "id" in item else item for item in items)):
                frame(packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH) if script.framing == "gzip" else data)

        send(chunk({"role": "assistant", "content": ""}))
        for number, first in enumerate(range(0, cap, script.tokens_per_chunk)):
            if script.fault and number == 2:
                break
            self.endpoint.closing.wait(script.gap_s if number else script.ttft_s)
            size = min(script.tokens_per_chunk, cap - first)
            self.endpoint.count(tokens=size)
            text = script.opening if script.opening and not number else script.word * size
            delta = script.delta(text) if script.delta else {"content": text}
            send(chunk(delta), **script.odd_chunk if number == 4 else {})
        self.endpoint.count(errors=bool(script.fault))
        if script.fault == "hang":
            self.endpoint.closing.wait()
        endings = {
            None: [chunk({}, script.finish), *([chunk(choices=[], usage=counts)] if counts else []), "[DONE]"],
            "done": ["[DONE]"],
            "error": [{"error": {"message": "The engine died.", "type": "server_error"}}],
        }
        send(*endings.get(script.fault, []))
        self.close_connection = script.framing == "close" or script.fault in ("cut", "hang")
        if script.framing == "gzip":
            frame(packer.flush())
        if not self.close_connection:
            frame(b"")


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextlib.contextmanager
def scripted_endpoint(vary=None, *, tls=None, **script):
    with _Server(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}/v1"
        server.endpoint = Endpoint(Script(**script), vary, url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.endpoint
        finally:
            server.endpoint.closing.set()
            server.shutdown()
