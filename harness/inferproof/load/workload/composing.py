"""What each call says: a made-up prompt of a given length, the user's own, or the next turn of a session."""

import random
from collections import deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from inferproof.api.exchange import Request
from inferproof.api.prompt import Json, ToolCall, Turn, assistant, system, user
from inferproof.load.workload import agent
from inferproof.load.workload.filler import INSTRUCTION, Filler, framed
from inferproof.load.workload.plan import Plan
from inferproof.load.workload.request_builder import RequestBuilder
from inferproof.load.workload.row import Messages, Row, said
from inferproof.load.workload.scenario import EMBEDDINGS
from inferproof.rules.cross_talk import new_canary

_WINDOW_MARGIN = 0.97
_NO_TEXT = "Let me think."  # stands in the history for a reply that failed or was all reasoning
_TOOL_ROUND_SHARE = 0.8  # of an agent's turns; in the others its user speaks
_FEWEST_EVENTS, _MOST_EVENTS = 2, 10  # before a call is cancelled: a model may end long before its cap


@dataclass(eq=False)
class Session:
    """Calls that go one after the other."""

    kind: int
    key: object = None  # under which a file's later rows find it
    turns_left: int = 0  # that will be made up
    rows: deque[Row] = field(default_factory=deque)  # from the file, waiting for their turn
    answered_s: float | None = None
    history: list[Turn] = field(default_factory=list)  # where the text is made up
    written: Messages = field(default_factory=list)  # the history, where the text is the file's
    tokens: int = 0  # roughly what the history holds
    reply: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)  # in that reply
    interrupted: bool = False


class Call(NamedTuple):
    kind: int
    request: Request
    row: Row
    session: Session | None = None
    ready_s: float = 0.0  # on the monotonic clock
    continues: bool = False  # its prompt begins with that of its session's previous call
    scaled: bool = False  # down, to fit the window


class Composer:
    def __init__(self, plan: Plan, extra_body: Json, rng: random.Random) -> None:
        self._plan, self._mix, self._rng = plan, plan.scenario.calls, rng
        self._builders = [RequestBuilder(*kind, extra_body) for kind in zip(self._mix, plan.calibrations, strict=True)]
        self._tools = [agent.made_up_tools(calls.tools) for calls in self._mix]
        self._filler = Filler(plan.text_seed)

    def compose(self, kind: int, row: Row, session: Session | None, ready_s: float = 0.0) -> Call:
        calls, builder = self._mix[kind], self._builders[kind]
        kept = session or Session(kind)
        if not row.continues:
            kept.history, kept.written, kept.tokens = [], [], 0
        continues, scaled = bool(kept.history or kept.written), False
        cap = 0 if calls.route == EMBEDDINGS else row.max_tokens or calls.output_tokens.draw(self._rng)
        if row.body:
            request = builder.whole(row, cap)
        elif row.messages or kept.written:
            request = builder.written(self._written(kind, row, kept), row, cap)
        else:
            length, cap, scaled = self._fitted(kind, row, cap, kept.tokens or self._opening_tokens(kind))
            kept.history += self._made_up(kind, row, kept, length)
            kept.tokens = (kept.tokens or self._opening_tokens(kind)) + length
            tools = self._tools[kind] if self._plan.calibrations[kind].takes_tools else ()
            request = builder.request(kept.history, cap, tools)
            request = request.with_fields(**row.extra_body) if row.extra_body else request
        kept.tokens += cap
        if calls.cancel_share and self._rng.random() < calls.cancel_share and request.streams:
            request = replace(request, leave_after_events=self._rng.randint(_FEWEST_EVENTS, _MOST_EVENTS))
        return Call(kind, request, row, session, ready_s, continues, scaled)

    def next_row(self, session: Session) -> Row | None:
        """A made-up turn, if the window has room for one more."""
        calls = self._mix[session.kind]
        length, cap = calls.prompt_tokens.draw(self._rng), calls.output_tokens.draw(self._rng)
        framing = max(self._plan.calibrations[session.kind].frame_tokens - length, 0) + agent.TOKENS_PER_CALL
        if session.tokens + length + framing + cap > self._room(session.kind):
            return None
        pause_s = calls.pause_s and self._rng.expovariate(1 / calls.pause_s)
        return Row(prompt_tokens=length, max_tokens=cap, continues=True, pause_s=pause_s)

    def _written(self, kind: int, row: Row, session: Session) -> Messages:
        messages = row.messages or said(self._fresh(kind, row.prompt_tokens or 0)) or []
        last = messages[-1]
        if row.messages and self._plan.scenario.canary and isinstance(last.get("content"), str):
            mark = new_canary()
            messages = [*messages[:-1], last | {"content": f"{mark} {last['content']}\nStart with {mark}."}]
        if session.written:
            session.written.append({"role": "assistant", "content": session.reply or _NO_TEXT})
        session.written += messages
        session.tokens += row.estimated_tokens
        return session.written

    def _made_up(self, kind: int, row: Row, session: Session, length: int) -> list[Turn]:
        calls, calibration, tools = self._mix[kind], self._plan.calibrations[kind], self._tools[kind]
        if calls.route == EMBEDDINGS:
            return [user(f"{new_canary()} {self._words(kind, length)}") for _ in range(calls.inputs)]
        text = self._of_blocks(kind, row, length) if row.blocks else self._fresh(kind, length)
        if not session.history:
            if not tools:
                return [user(self._prefix(kind) + text)]
            opening = self._prefix(kind) + ("" if calibration.takes_tools else agent.as_text(tools))
            return [*[system(opening)] * bool(opening), user(text)]
        made = agent.whole_calls(session.tool_calls)
        if calibration.takes_tools and not session.interrupted and (made or self._rng.random() < _TOOL_ROUND_SHARE):
            session.tokens += agent.TOKENS_PER_CALL * max(len(made), 1)
            return agent.tool_turns(session.reply, made or [agent.made_up_call(tools, self._rng)], text)
        return [assistant(session.reply or _NO_TEXT), user(text)]

    def _fitted(self, kind: int, row: Row, cap: int, used: int) -> tuple[int, int, bool]:
        """The lengths of the prompt and the reply, scaled down together where they would overflow the window."""
        calibration = self._plan.calibrations[kind]
        length = self._mix[kind].prompt_tokens.draw(self._rng) if row.prompt_tokens is None else row.prompt_tokens
        length = max(length, round(calibration.bare_tokens if row.blocks else calibration.frame_tokens), 1)
        scale = min(1.0, max(self._room(kind) - used, 0) / (length + cap))
        return int(length * scale), max(1, int(cap * scale)), scale < 1

    def _room(self, kind: int) -> float:
        return (self._plan.calibrations[kind].context_window or float("inf")) * _WINDOW_MARGIN

    def _opening_tokens(self, kind: int) -> int:
        return self._mix[kind].shared_prefix_tokens + self._plan.calibrations[kind].tool_tokens

    def _fresh(self, kind: int, tokens: int) -> str:
        return framed(self._words(kind, tokens), self._plan.scenario.canary is not False)

    def _words(self, kind: int, tokens: int) -> str:
        calibration = self._plan.calibrations[kind]
        return self._filler.words(round((tokens - calibration.frame_tokens) / calibration.tokens_per_word), self._rng)

    def _of_blocks(self, kind: int, row: Row, tokens: int) -> str:
        """It has no canary, which would take the place of a block that the trace shares."""
        calibration = self._plan.calibrations[kind]
        count = max(round((tokens - calibration.bare_tokens) / calibration.tokens_per_word), 0)
        names = [f"{row.round} {name}" for name in row.blocks]
        words = self._filler.blocks(names, max(round(row.block_tokens / calibration.tokens_per_word), 1), count)
        if rest := count - len(words):
            words += self._filler.blocks([new_canary()], rest, rest)
        return " ".join(words) + INSTRUCTION

    def _prefix(self, kind: int) -> str:
        calls = self._mix[kind]
        if not (count := round(calls.shared_prefix_tokens / self._plan.calibrations[kind].tokens_per_word)):
            return ""
        name = f"prefix {kind} {self._rng.randrange(calls.prefixes)}"
        return " ".join(self._filler.blocks([name], count, count)) + "\n"
