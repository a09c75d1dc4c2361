"""The order of the checks, and which of them run side by side."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from inferproof.api.route import Route
from inferproof.api.routes import ROUTES
from inferproof.checks.check import Check, Phase
from inferproof.checks.slots import Slots
from inferproof.rules.catalogue import Selection
from inferproof_base.discovery import defined_below


@dataclass(frozen=True, eq=False)
class Step:
    """One run of a check, on the first of these routes that is offered. With none, it is about no such route."""

    check: Check
    routes: tuple[Route, ...]

    @property
    def name(self) -> str:
        return f"{self.check.name} on {self.routes[0].name}" if self.check.each_route else self.check.name

    def waits_for(self, earlier: "Step") -> bool:
        mine, theirs = self.check, earlier.check
        if mine.alone or theirs.alone or (theirs.phase < mine.phase and mine.phase >= Phase.COSTLY):
            return True
        if (
            mine is theirs and mine.phase is not Phase.SPARE
        ):  # the first route meets each flaw first, so that the others can be spared it
            return earlier.routes[0] is next(iter(ROUTES.values()))
        # A check of an area builds on what the earlier ones found on its route.
        return mine.settles[0].area is theirs.settles[0].area and self.routes[:1] == earlier.routes[:1]


@cache
def all_checks() -> tuple[Check, ...]:
    """By phase. Those that need the target to themselves go where they keep the fewest others waiting."""

    def place(check: Check) -> tuple[Phase, bool]:
        late = check.alone and check.phase is not Phase.FREE
        return (max(check.phase, Phase.COSTLY), True) if late else (check.phase, not check.alone)

    return tuple(sorted(defined_below(Check, "inferproof.checks"), key=place))


def checks_for(rules: Selection) -> list[Check]:
    return [check for check in all_checks() if any(rule in check.settles for rule in rules)]


def steps_for(rules: Selection) -> Iterator[Step]:
    for check in checks_for(rules):
        allowed = [check.on] if check.on else ROUTES.values()
        routes = [route for route in allowed if any(route in rules.get(rule, ()) for rule in check.settles)]
        yield from [Step(check, (route,)) for route in routes] if check.each_route else [Step(check, tuple(routes))]


def run_steps(steps: Sequence[Step], run: Callable[[Step], None], slots: Slots) -> Iterator[Step]:
    """Gives each step as it ends. What one raises, or an interrupt, ends them all."""
    left, running = list(steps), set[Step]()
    ended: queue.SimpleQueue[tuple[Step, BaseException | None]] = queue.SimpleQueue()

    def work(step: Step) -> None:
        try:
            run(step)
            ended.put((step, None))
        except BaseException as error:
            ended.put((step, error))

    try:
        while left:
            for at, step in enumerate(left):
                if len(running) < slots.most and step not in running and not any(map(step.waits_for, left[:at])):
                    running.add(step)
                    slots.limited.add(thread := threading.Thread(target=work, args=[step], daemon=True))
                    thread.start()
            step, error = ended.get()
            if error:
                raise error
            running.remove(step)
            left.remove(step)
            yield step
    finally:
        if left:
            slots.close()
