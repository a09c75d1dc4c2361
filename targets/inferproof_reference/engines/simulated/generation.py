"""One choice being generated: tokens become text, until the cap, a stop sequence or the model's own end."""

import codecs
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import tiktoken

from inferproof_reference.engines.simulated.answers import Channel, Step
from inferproof_reference.engines.simulated.model import Drawn
from inferproof_reference.engines.simulated.settings import EngineSettings
from inferproof_reference.engines.simulated.stops import StopMatcher


@dataclass
class CallFragment:
    index: int
    arguments: str = ""
    id: str = ""  # the id and name are in a call's first fragment only
    name: str = ""


@dataclass
class Output:
    """What a choice has produced since it last handed any over."""

    choice: int
    reasoning: str = ""
    content: str = ""
    content_tokens: list[Drawn] = field(default_factory=list)
    calls: list[CallFragment] = field(default_factory=list)
    finish_reason: str | None = None
    stop: str = ""  # the stop sequence that ended it


class Generation:
    """Hands over an Output every `tokens_per_output` tokens, then one with the finish reason; with None, just one."""

    def __init__(
        self,
        choice: int,
        steps: Iterator[Step],
        *,
        cap: int,
        stops: Sequence[str],
        encoding: tiktoken.Encoding,
        settings: EngineSettings,
        tokens_per_output: int | None,
        deliver: Callable[[Output], None],
    ) -> None:
        self._steps, self._cap, self._encoding, self._settings = steps, cap, encoding, settings
        self._tokens_per_output, self._deliver = tokens_per_output, deliver
        self._stops = StopMatcher(stops)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._output, self._channel, self._calls = Output(choice), Channel.CONTENT, 0
        self.tokens = self.reasoning_tokens = 0

    def advance(self) -> bool:
        if not self._cap:
            return self._finish("length")
        step = next(self._steps, None)
        if step is None or step.drawn.token == self._encoding.max_token_value:
            self.tokens += self._settings.counts_end_token
            return self._finish("tool_calls" if self._calls else "stop")
        self.tokens += 1
        self._take(step)
        if self._stops.matched:
            return self._finish("stop")
        if self.tokens == self._cap:
            return self._finish("length")
        if self._tokens_per_output and self.tokens % self._tokens_per_output == 0:
            self._hand_over()
        return False

    def _take(self, step: Step) -> None:
        output = self._output
        if step.channel is not self._channel:
            self._channel = step.channel
            self._decoder.reset()
        text = self._decoder.decode(self._encoding.decode_single_token_bytes(step.drawn.token))
        match step.channel:
            case Channel.CONTENT:
                output.content += self._stops.feed(text)
                output.content_tokens.append(step.drawn)
            case Channel.REASONING:
                output.reasoning += text
                self.reasoning_tokens += 1
            case Channel.CALL:
                output.calls.append(CallFragment(self._calls, id=f"call_{uuid.uuid4().hex[:24]}", name=step.function))
                self._calls += 1
            case Channel.ARGUMENTS if text:
                output.calls = output.calls or [CallFragment(self._calls - 1)]
                output.calls[-1].arguments += text

    def _hand_over(self) -> None:
        output = self._output
        if output.content or output.reasoning or output.calls:
            self._output = Output(output.choice)
            self._deliver(output)

    def _finish(self, reason: str) -> bool:
        """The bytes of a character that the cap cut short are dropped."""
        self._output.content += self._stops.release()
        if self._tokens_per_output:
            self._hand_over()
        self._output.finish_reason, self._output.stop = reason, self._stops.matched
        self._deliver(self._output)
        return True
