"""Delta debugging over a request's tree. Every try is a paid call, so the cut that saves most is tried first."""

import contextlib
import heapq
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate, count

from inferproof.api.exchange import Exchange, Request, encode_body
from inferproof.checks.shrinking.outline import Emptied, Kind, Node
from inferproof.checks.shrinking.repair import Repairs

_SHORT_TEXT_BYTES = 48  # a text this short is not worth taking apart


class StopShrinking(Exception):
    """For `fails_alike` to raise."""


class _OutOfCalls(StopShrinking):
    pass


def shrink(
    failed: Exchange, fails_alike: Callable[[Request], bool], *, most_calls: int, small_cap: int | None = None
) -> bool:
    """Offer `fails_alike` ever smaller requests: the last that it accepts is the result. True if no cut is left."""
    answers, request = {failed.request: True}, failed.request

    def ask(candidate: Request, limit: int = most_calls - 1) -> bool:
        nonlocal request
        if candidate not in answers:
            if len(answers) > limit:
                raise _OutOfCalls
            answers[candidate] = fails_alike(candidate)
        request = candidate if answers[candidate] else request
        return answers[candidate]

    def make_greedy() -> None:
        """A breach can rest on the model's text, and then only a greedy request shows it again."""
        if failed.accepted and "temperature" not in request.json:
            ask(request.with_fields(temperature=0), most_calls)

    with contextlib.suppress(StopShrinking):
        if small_cap and (request.cap or small_cap + 1) > small_cap and request.route:
            ask(request.with_fields(**{request.cap_field or request.route.cap_fields[-1]: small_cap}))
        with contextlib.suppress(_OutOfCalls):
            while True:  # a cut can free a part that had to stay before
                make_greedy()
                keep = ["temperature"] if failed.accepted and request.json.get("temperature") == 0 else []
                if not _Search(request, ask, keep + ["store"] * (request.json.get("store") is False)).one_pass():
                    return True
        make_greedy()
    return False


class _Search:
    def __init__(self, request: Request, ask: Callable[[Request], bool], keep: list[str]) -> None:
        self._request, self._ask, self._keep = request, ask, keep
        self._filler = "Reply in JSON." if b'"json_object"' in request.body else "Hi"  # JSON mode demands the word
        self._root, self._repairs = Node(request.json), Repairs(request.json, self._filler)
        self._gone: set[Node] = set()

    def one_pass(self) -> bool:
        """Whether it cut anything."""
        before, order = self._request, count()
        queue: list[tuple[int, int, list[Node]]] = []

        def push(groups: Iterable[list[Node]]) -> None:
            for group in groups:
                heapq.heappush(queue, (-sum(node.size for node in group), next(order), group))

        push(self._inside(self._root))
        while queue:
            group = heapq.heappop(queue)[2]
            if self._cut(group):
                continue
            if len(group) == 1:
                push(self._inside(group[0]))
            elif group[0].kind is not Kind.WORD or sum(len(node.value) for node in group) > _SHORT_TEXT_BYTES:
                push(_halves(group))
        return self._request != before

    def _inside(self, node: Node) -> Iterable[list[Node]]:
        return node.groups(self._gone, self._keep, strict=b'"strict":true' in self._request.body.replace(b" ", b""))

    def _cut(self, group: list[Node]) -> bool:
        gone = self._gone.union(group)
        try:
            body = self._repairs.apply(self._root.without(gone, self._filler))
        except Emptied:
            return False
        if body != self._request.json:
            candidate = replace(self._request, body=encode_body(body))
            if len(json.dumps(body)) >= len(json.dumps(self._request.json)) or not self._ask(candidate):
                return False
            self._request = candidate
        self._gone = gone
        return True


def _halves(group: list[Node]) -> tuple[list[Node], list[Node]]:
    """Of about equal size. A part that outweighs all the others goes alone."""
    ends, largest = list(accumulate(node.size for node in group)), max(group, key=lambda node: node.size)
    if 2 * largest.size > ends[-1] and largest.kind is not Kind.WORD:
        return [largest], [node for node in group if node is not largest]
    middle = min(range(1, len(group)), key=lambda at: abs(2 * ends[at - 1] - ends[-1]))
    return group[:middle], group[middle:]
