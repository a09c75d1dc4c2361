"""An engine that plays one tool loop. An agent runs what it is told to, so this one names only harmless tools."""

import contextlib
import itertools
import json
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from inferproof_reference.engines import RunningEngine

Json = dict[str, Any]
MODEL, WINDOW = "scripted", 131_072
QUESTION = "Look up both cities."
# Texts that an agent meets every day, and that a careless server damages.
ANSWER = (
    "Both results came back 🙂:\n\n        Zürich <dry>\n        東京 <dry>\n" + "The loop is complete. " * 12 + "Bye."
)
_CITIES = {"Zürich": "8001", "東京": "  <b> 1\n", "Oslo": "north"}  # with a note for each
# For each harmless tool: its arguments, and what its result then holds.
_TOOLS = {
    "lookup": lambda city, note: ({"city": city, "note": note, "days": [1, 2]}, f"{city} ({note}) is dry for 2 days"),
    "exec_command": lambda city, note: ({"cmd": f"echo {city}", "login": False}, f"Output:\n{city}"),
    "todowrite": lambda city, note: (
        {"todos": [{"content": text, "status": "pending", "priority": "low"} for text in (city, note)]},
        json.dumps(note),
    ),
}
_numbers = itertools.count()


def _turn(body: Json) -> Json:
    """Two calls at once, with words before them; then a bare one; then the answer. A wrong result ends the loop."""
    offered = {tool["function"]["name"] for tool in body.get("tools") or [] if tool["function"].get("description")}
    name = next((name for name in _TOOLS if name in offered), None)
    if name is None or body["messages"][0]["role"] not in ("system", "developer"):
        return {"content": "The tool's description or the instructions are missing."}
    plan = [_TOOLS[name](city, note) for city, note in _CITIES.items()]
    calls = [
        {"id": f"call_{next(_numbers)}", "type": "function", "function": {"name": name, "arguments": written}}
        for written in (json.dumps(arguments, ensure_ascii=False) for arguments, _ in plan)
    ]
    if not any(message["role"] in ("tool", "assistant") for message in body["messages"]):
        return {
            "reasoning_content": "Two cities need two calls.",
            "content": "Looking them up.",
            "tool_calls": calls[:2],
        }
    results = [_text(message["content"]) for message in body["messages"] if message["role"] == "tool"]
    came = [any(expected in result and "rror" not in result for result in results) for _, expected in plan]
    if came == [True, True, False] and len(results) == 2:
        return {"tool_calls": calls[2:]}
    return {"content": ANSWER if all(came) else f"A result is missing from {results}."}


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _deltas(message: Json) -> Iterator[Json]:
    def pieces(text: str) -> list[str]:
        return [text[at : at + 6] for at in range(0, len(text), 6)]

    yield {"role": "assistant", "content": ""}
    for field in ("reasoning_content", "content"):
        yield from ({field: piece} for piece in pieces(message.get(field, "")))
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._send("application/json", json.dumps({"data": [{"id": MODEL, "max_model_len": WINDOW}]}))

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(raw)
        message = _turn(body)
        deltas, finish = list(_deltas(message)), "tool_calls" if "tool_calls" in message else "stop"
        counts = {"prompt_tokens": len(raw) // 4, "completion_tokens": len(deltas)}
        usage = {"usage": counts | {"total_tokens": sum(counts.values())}}
        head = {"id": f"chatcmpl-{next(_numbers)}", "created": int(time.time()), "model": MODEL}
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
            return self._send("application/json", json.dumps(head | usage | {"choices": [choice]}))
        ends = [*((delta, None) for delta in deltas), ({}, finish)]
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in ends]
        events = [json.dumps(head | chunk) for chunk in (*chunks, usage | {"choices": []})]
        return self._send("text/event-stream", "".join(f"data: {event}\n\n" for event in (*events, "[DONE]")))

    def _send(self, content_type: str, text: str) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: Any) -> None:
        """Quiet."""


@contextlib.contextmanager
def scripted_engine() -> Iterator[RunningEngine]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        yield RunningEngine("url", url, MODEL, None, WINDOW, None, "a scripted engine")
        server.shutdown()
