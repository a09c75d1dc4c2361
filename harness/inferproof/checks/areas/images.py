"""Pictures, in each place where a conversation can hold one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import Image, Text, Tool, ToolCall, Turn, assistant, tool_result, user
from inferproof.checks import pictures
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.filler import tag
from inferproof.checks.modes import STREAM_WITH_USAGE, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules import images
from inferproof.rules.catalogue import rules_in
from inferproof.rules.images import LEAST_COST, STALE_PAIRS, adds_a_picture, growth
from inferproof.rules.outcomes import declined, too_long
from inferproof.rules.rule import HELD

Pictures = Sequence[Image]
Layout = Callable[[str, Pictures, Pictures], list[Turn]]  # a tag, the picture under test or none, and other pictures

_QUESTION = "What color is the picture? Answer in one word."
_CALL = ToolCall("call00001", "screenshot", "{}")  # some templates want nine letters and digits
_TOOL = Tool(_CALL.name, {"type": "object", "properties": {}}, "Takes a screenshot.")
_IN_RESULT = "in a tool's result"
_PADDING_BYTES = 2000
_SHARE_OF_BUDGET = 0.1  # for each route: some models bill thousands of tokens for the smallest picture
_USUAL_COST = 1500


def _in_question(opening: str, tested: Pictures, others: Pictures) -> list[Turn]:
    return [user(Text(f"{opening} {_QUESTION}"), *others, *tested)]


def _in_earlier_turn(opening: str, tested: Pictures, others: Pictures) -> list[Turn]:
    return [user(Text(f"{opening} Look at this."), *tested), assistant("I have."), user(Text(_QUESTION), *others)]


def _alone_in_later_turn(opening: str, tested: Pictures, others: Pictures) -> list[Turn]:
    return [*_in_question(opening, (), others), assistant("Send it."), user(*tested) if tested else user(Text("."))]


def _in_result(opening: str, tested: Pictures, others: Pictures) -> list[Turn]:
    return [*_in_question(opening, (), others), assistant(_CALL), tool_result(_CALL.id, (Text("Taken."), *tested))]


class _PictureCalls:
    """One route's calls with pictures, and what they have cost."""

    def __init__(self, probe: Probe) -> None:
        self.probe, self.rng = probe, probe.rng
        self.colours = self.rng.sample(list(pictures.COLOURS), len(pictures.COLOURS))
        self.cost = 0  # of a lone picture; 0 where the count does not show it
        self._sent = 0

    def draw(self, colour: str = "", kind: str = "png", **options: int) -> Image:
        return pictures.picture(colour or self.colours[0], self.rng, kind, **options)

    def build(self, turns: list[Turn], mode: Mode = WHOLE) -> Request:
        tools = [_TOOL] * any(turn.role == "tool" for turn in turns)
        return self.probe.build(turns, mode, cap=self.probe.room_for(12), tools=tools)

    def send(self, request: Request) -> Exchange:
        probe, count = self.probe, len(request.prompt.all(Image))
        if not count:
            return probe.send(request)
        self._sent += count
        if self._sent * self.cost > _SHARE_OF_BUDGET * probe.budget.max_tokens:
            raise Inconclusive(f"One picture costs {self.cost:,} tokens here. To send more, raise --budget-tokens.")
        reserve = probe.budget.worst_case(request) + count * (self.cost or _USUAL_COST)
        exchange = probe.sender.send_with_retries(request, reserve, rule=images.no_server_error)
        probe.judge(images.no_server_error, exchange)
        return exchange

    def ask(self, layout: Layout, tested: Pictures = (), others: int = 0, mode: Mode = WHOLE) -> Exchange:
        beside = [self.draw(colour) for colour in self.colours[1 : 1 + others]]
        return self.send(self.build(layout(tag(), tested, beside), mode))

    def pair(self, old: str, new: str, side: int = pictures.SIDE) -> tuple[Exchange, Exchange]:
        """The same words with two pictures. After a refusal, the first stands for both."""
        opening = tag()
        requests = (self.build(_in_question(opening, [self.draw(one, side=side)], ())) for one in (old, new))
        first = self.send(next(requests))
        return first, self.send(next(requests)) if first.ok else first

    def ask_damaged(self, picture: Image) -> Exchange:
        request = replace(self.build(_in_question(tag(), [picture], ())), legal=False)
        return self.probe.sender.send_with_retries(request, flaw="a damaged picture", rule=images.bad_refused)

    def judge_added(self, without: Exchange, pictured: Exchange, where: str) -> None:
        rules = (images.tool_result, images.tool_message) if where == _IN_RESULT else (images.each_read,)
        facts: dict[str, Any] = {"where": where, "cost": self.cost}
        for rule in rules:
            self.probe.judge(
                rule, without, pictured, colours=self.colours[: len(pictured.request.prompt.all(Image))], **facts
            )
        if self.cost:
            self.probe.judge(images.billed, without, pictured, **facts)


@check(rules_in(images), each_route=True)
def pictures_in_each_place(probe: Probe) -> None:
    """Ask the colour of small generated pictures: one, several, in other turns, in a tool's result, and damaged."""
    view = _PictureCalls(probe)
    plain, (first, second) = view.ask(_in_question), view.pair(view.colours[0], view.colours[1])
    if declined(first) and not too_long(first):
        probe.held(images.not_dropped, first)
        view.cost = LEAST_COST  # one that a tool's result lets in must show in the count
        _tool_result(view)
        raise Unsupported(f"Pictures are refused ({first.summary()}).")
    if not first.ok:
        raise Inconclusive(f"A request with one small picture was not served ({first.summary()}).")

    bad = {flaw: view.ask_damaged(picture) for flaw, picture in pictures.damaged(view.rng)}
    arrival = probe.judge(images.not_dropped, plain, first, second, next(iter(bad.values())), colours=view.colours[:2])
    probe.judge(images.billed, plain, first, where="in the question", cost=0)
    for flaw, exchange in bad.items() if not probe.broken(images.not_dropped) else ():
        probe.judge(images.bad_refused, exchange, flaw=flaw)
    if arrival is not HELD:
        raise Inconclusive("Neither the prompt's count nor the model's answer shows that a picture arrives.")

    added = growth(plain, first) or 0
    view.cost = added if added >= LEAST_COST else 0
    if view.cost:
        _each_place(view, first)
    _own_answer(view, first, second)
    for kind in ("jpeg", "webp", "gif"):
        other = view.ask(_in_question, [view.draw(kind=kind)])
        probe.judge(images.formats, first, other, what=f"image/{kind}")
        view.judge_added(plain, other, f"of the type image/{kind}")
    probe.inconclusive("The model does not name a picture's colour.", images.own_answer)
    raise Inconclusive("The prompt's count does not show the pictures in it, or no call with several was served.")


def _each_place(view: _PictureCalls, one: Exchange) -> None:
    _beside_others(view, _in_question, one, "beside another")
    _tool_result(view)
    earlier = view.ask(_in_earlier_turn, [view.draw()])
    view.judge_added(view.ask(_in_earlier_turn), earlier, "in an earlier turn")
    _beside_others(view, _alone_in_later_turn, view.ask(_alone_in_later_turn, others=1), "alone in a later turn")
    if view.probe.capabilities.streams_usage:
        streamed = view.ask(_in_question, [view.draw()], mode=STREAM_WITH_USAGE)
        view.judge_added(view.ask(_in_question, mode=STREAM_WITH_USAGE), streamed, "in a streamed call")
    padded = view.ask(_in_question, [view.draw(padding=_PADDING_BYTES)])
    view.probe.judge(images.not_text, one, padded, where="in the question")


def _beside_others(view: _PictureCalls, layout: Layout, without: Exchange, where: str) -> None:
    """Two pictures may cost no more than one, so only the step from two to three can show a loss."""
    pictured = view.ask(layout, [view.draw()], others=1)
    view.judge_added(without, pictured, where)
    if pictured.ok and (view.probe.thorough or not adds_a_picture(without, pictured, view.cost)):
        view.judge_added(view.ask(layout, others=2), view.ask(layout, [view.draw()], others=2), where)


def _tool_result(view: _PictureCalls) -> None:
    without = view.ask(_in_result)
    if not without.ok:
        reason = f"A tool's result is not served ({without.summary()})."
        excuse = view.probe.unsupported if declined(without) else view.probe.inconclusive
        excuse(reason, images.tool_result, images.tool_message)
        return
    pictured = view.ask(_in_result, [view.draw()])
    view.judge_added(without, pictured, _IN_RESULT)
    if pictured.ok:
        padded = view.ask(_in_result, [view.draw(padding=_PADDING_BYTES)])
        view.probe.judge(images.not_text, pictured, padded, where=_IN_RESULT)


def _own_answer(view: _PictureCalls, first: Exchange, second: Exchange) -> None:
    """More pairs are sent only while each looks like a stale answer."""
    exchanges, colours = [first, second], [view.colours[:2]]
    while len(colours) < STALE_PAIRS and images.is_stale(exchanges[-2], exchanges[-1], colours[-1]):
        at = len(colours)
        colours.append([view.colours[at], view.colours[(at + 1) % len(view.colours)]])
        exchanges += view.pair(colours[-1][0], colours[-1][1], pictures.SIDE + 8 * at)
    view.probe.judge(images.own_answer, *exchanges, colours=colours)
