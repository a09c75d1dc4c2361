"""The requests of a load: made-up prompts of a given length, the user's own, and conversations that go on."""

import random
from collections import deque
from dataclasses import dataclass
from typing import Any

from inferproof.api.exchange import CHAT, COMPLETIONS, EMBEDDINGS, Request
from inferproof.load.workload.plan import Manner, Plan
from inferproof.load.workload.prompt_file import Row
from inferproof.load.workload.scenario import Calls
from inferproof.rules.cross_talk import new_canary

Messages = list[dict[str, Any]]
# One token each in the common tokenizers, and nothing that a content filter or a model could take for a request.
_VOCABULARY = (
    "time year water day house river road city field light paper table music garden window market winter summer "
    "morning island forest bridge stone glass letter number school train ship horse bird tree wind rain snow sun "
    "moon sea hill farm door floor wall room book map song game green blue white old new small large early open "
    "near north"
)
_WORDS = _VOCABULARY.split()
_FILLER_WORDS = 8192
_WINDOW_MARGIN = 0.97


@dataclass(frozen=True)
class Call:
    kind: int
    request: Request
    messages: Messages
    tokens: int  # roughly what the prompt and its reply will hold
    turns_left: int = 0


def filler(words: int, rng: random.Random) -> str:
    return " ".join(rng.choices(_WORDS, k=words))


def framed(text: str, canary: bool) -> str:
    """A prompt that starts as no other does, so that no prefix cache has it, and asks for its canary back."""
    mark = new_canary()
    if not canary:
        return f"{mark[::-1].lower()} {text}\nWrite a long story."
    return f'{mark} {text}\nSay "{mark}", then write a long story.'


def build_request(calls: Calls, manner: Manner, extra_body: dict[str, Any], messages: Messages, cap: int) -> Request:
    body: dict[str, Any] = {"model": manner.model}
    if calls.route == "embeddings":
        texts = [_text(message) for message in messages]
        return Request.post(EMBEDDINGS, body | {"input": texts if len(texts) > 1 else texts[0]} | calls.extra_body)
    if calls.route == "chat":
        body |= {"messages": messages, manner.cap_field: cap}
    else:
        body |= {"prompt": "\n".join(map(_text, messages)), "max_tokens": cap}
    if calls.stream:
        body["stream"] = True
        if manner.include_usage:
            body["stream_options"] = {"include_usage": True}
    if manner.ignore_eos:
        body["ignore_eos"] = True
    return Request.post(CHAT if calls.route == "chat" else COMPLETIONS, extra_body | body | calls.extra_body)


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return str(content)


class CallSource:
    """One worker's calls. A conversation that awaits its next turn goes before a new one."""

    def __init__(self, plan: Plan, extra_body: dict[str, Any], worker: int = 0, workers: int = 1) -> None:
        self._plan, self._extra_body = plan, extra_body
        self._rng = random.Random(f"{plan.seed} {worker}")
        self._words = self._rng.choices(_WORDS, k=_FILLER_WORDS)
        self._weights = [calls.weight for calls in plan.scenario.calls]
        self._next_row, self._row_step = worker, workers
        self._waiting: deque[Call] = deque()

    def next(self) -> Call:
        if self._waiting:
            return self._waiting.popleft()
        [kind] = self._rng.choices(range(len(self._weights)), self._weights)
        calls, row = self._plan.scenario.calls[kind], self._row()
        if row.messages:
            cap = row.max_tokens or calls.output_tokens.draw(self._rng)
            return self._call(kind, self._marked(row.messages), len(str(row.messages)) // 4, cap, calls.turns - 1)
        length, cap = self._lengths(kind, row)
        if calls.route == "embeddings":
            texts = [f"{new_canary()} {self._filler(kind, length)}" for _ in range(calls.inputs)]
            return self._call(kind, [{"content": text} for text in texts], length, 0, 0)
        text = self._prefix(kind) + framed(self._filler(kind, length), self._plan.scenario.canary is not False)
        used = calls.shared_prefix_tokens + length
        return self._call(kind, [{"role": "user", "content": text}], used, cap, calls.turns - 1)

    def answered(self, call: Call, text: str) -> None:
        """Queue the conversation's next turn, if it has one that fits the window."""
        length, cap = self._lengths(call.kind, Row())
        if call.turns_left and text and call.tokens + length + cap <= self._room(call.kind):
            question = framed(self._filler(call.kind, length), self._plan.scenario.canary is not False)
            messages = [*call.messages, {"role": "assistant", "content": text}, {"role": "user", "content": question}]
            self._waiting.append(self._call(call.kind, messages, call.tokens + length, cap, call.turns_left - 1))

    def _call(self, kind: int, messages: Messages, prompt_tokens: int, cap: int, turns_left: int) -> Call:
        request = build_request(
            self._plan.scenario.calls[kind], self._plan.manners[kind], self._extra_body, messages, cap
        )
        return Call(kind, request, messages, prompt_tokens + cap, turns_left)

    def _row(self) -> Row:
        rows, position = self._plan.rows, self._next_row
        self._next_row += self._row_step
        return rows[position % len(rows)] if rows else Row()

    def _marked(self, messages: Messages) -> Messages:
        last = messages[-1]
        if not (self._plan.scenario.canary and isinstance(last.get("content"), str)):
            return messages
        mark = new_canary()
        return [*messages[:-1], last | {"content": f"{mark} {last['content']}\nStart with {mark}."}]

    def _room(self, kind: int) -> float:
        return (self._plan.manners[kind].context_window or float("inf")) * _WINDOW_MARGIN

    def _lengths(self, kind: int, row: Row) -> tuple[int, int]:
        """Of the prompt and the reply, scaled down together where they would overflow the window."""
        calls = self._plan.scenario.calls[kind]
        length = row.prompt_tokens or calls.prompt_tokens.draw(self._rng)
        cap = 0 if calls.route == "embeddings" else row.max_tokens or calls.output_tokens.draw(self._rng)
        length = max(length, round(self._plan.manners[kind].frame_tokens))
        scale = min(1.0, (self._room(kind) - calls.shared_prefix_tokens) / (length + cap))
        return int(length * scale), max(1, int(cap * scale))

    def _filler(self, kind: int, tokens: int) -> str:
        manner = self._plan.manners[kind]
        words = max(0, round((tokens - manner.frame_tokens) / manner.tokens_per_word))
        start = self._rng.randrange(_FILLER_WORDS)
        if start + words > len(self._words):
            self._words *= (start + words) // len(self._words) + 1
        return " ".join(self._words[start : start + words])

    def _prefix(self, kind: int) -> str:
        calls = self._plan.scenario.calls[kind]
        words = round(calls.shared_prefix_tokens / self._plan.manners[kind].tokens_per_word)
        if not words:
            return ""
        shared = random.Random(f"{self._plan.seed} prefix {kind} {self._rng.randrange(calls.prefixes)}")
        return filler(words, shared) + "\n"
