"""Unstopped replies to draw stops from."""

from dataclasses import dataclass
from os.path import commonprefix

from inferproof.api.capabilities import LONG_ANSWER
from inferproof.api.exchange import Exchange, Request
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.rules.scope import WITH_CHOICES

# Even a model that is not repeatable copies text reliably. This one holds what stop matchers get wrong.
DICTATION = "Repeat exactly: Go, ha ha ho! Lanterns <b> glow\n\nin 東京 🙂 at the café (late)."
_CAPS = {DICTATION: 56, LONG_ANSWER: 28}


def with_stop(request: Request, stop: str | list[str]) -> Request:
    """A string is sent bare on the routes that allow that."""
    if isinstance(stop, str) and request.route in WITH_CHOICES:
        return request.with_fields(stop=stop)
    return request.changed(stops=[stop] if isinstance(stop, str) else stop)


@dataclass(frozen=True)
class Sample:
    plain: Exchange
    text: str  # as much of its text as the endpoint can be expected to write again


class Samples:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._known: dict[tuple[str, Mode], Sample] = {}

    def get(self, prompt: str, mode: Mode) -> Sample:
        if (prompt, mode) not in self._known:
            probe = self._probe
            plain = probe.ask(prompt, mode, cap=probe.room_for(_CAPS[prompt]))
            texts = [plain.reply.text if plain.answered else ""]
            if not probe.capabilities.repeatable:
                # Under another cap, so that a reply cache cannot pass for a steady model.
                again = probe.build(prompt, mode, cap=probe.room_for(_CAPS[prompt] + 1))
                texts.append(probe.send(again).reply.text)
            self._known[prompt, mode] = Sample(plain, commonprefix(texts))  # noqa: RUF071 (text, not paths)
        return self._known[prompt, mode]
