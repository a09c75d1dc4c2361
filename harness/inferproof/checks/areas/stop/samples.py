"""Unstopped replies to draw stops from."""

from dataclasses import dataclass
from os.path import commonprefix

from inferproof.api.exchange import Exchange
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import LONG_ANSWER

# Even a model that is not repeatable copies text reliably. This one holds what stop matchers get wrong.
DICTATION = "Repeat exactly: Go, ha ha ho! Lanterns <b> glow\n\nin 東京 🙂 at the café (late)."
_CAPS = {DICTATION: 56, LONG_ANSWER: 28}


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
            plain = probe.send(probe.request(prompt, mode, cap=probe.room_for(_CAPS[prompt])))
            texts = [plain.reply.text if plain.answered else ""]
            if not probe.traits.repeatable:
                # Under another cap, so that a reply cache cannot pass for a steady model.
                again = probe.request(prompt, mode, cap=probe.room_for(_CAPS[prompt] + 1))
                texts.append(probe.send(again).reply.text)
            self._known[prompt, mode] = Sample(plain, commonprefix(texts))  # noqa: RUF071 (text, not paths)
        return self._known[prompt, mode]
