"""The order of the checks, and which of them run side by side."""

import gc
import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from inferproof.api.route import Route
from inferproof.api.routes import ROUTES
from inferproof.checks.check import Check, Phase
from inferproof.checks.slots import Slots
from inferproof.rules.catalogue import Selection
from inferproof.vocabulary import FIVE_PROMISES, Area
from inferproof_base.discovery import defined_below


@dataclass(frozen=True, eq=False)
class Step:
    """One run of a check, on the first of these routes that is offered. With none, it is about no such route."""

    check: Check
    routes: tuple[Route, ...]
    repeats: bool = False  # the check has run on an earlier route
    own_quota: bool = False  # the limits are tried with a key that no other check needs

    @property
    def phase(self) -> Phase:
        """A budget that runs out should cost the five promises nothing, and each other rule only its later routes."""
        check, promised = self.check, self.check.settles[0].area in FIVE_PROMISES
        if check.phase is Phase.EXHAUSTING and self.own_quota:
            return Phase.OWN_QUOTA
        if check.alone and check.phase is not Phase.FREE:  # where it keeps the fewest others waiting
            return max(check.phase, Phase.COSTLY if promised or not self.repeats else Phase.LATER_ROUTES)
        if check.phase is Phase.FEATURES and (promised or self.repeats):
            return Phase.BASICS if promised else Phase.LATER_ROUTES
        return check.phase

    @property
    def chain(self) -> tuple[Area, tuple[Route, ...]]:
        """A check of an area builds on what the earlier ones found on its route."""
        return self.check.settles[0].area, self.routes[:1]

    @property
    def name(self) -> str:
        return f"{self.check.name} on {self.routes[0].name}" if self.check.each_route else self.check.name

    def waits_for(self, earlier: "Step") -> bool:
        mine, theirs = self.check, earlier.check
        if mine.alone or theirs.alone or (earlier.phase < self.phase and self.phase >= Phase.COSTLY):
            return True
        # The first route meets each flaw first, so that the others can be spared it.
        if mine is theirs and mine.phase is not Phase.SPARE:
            return not earlier.repeats
        return self.chain == earlier.chain


@cache
def all_checks() -> tuple[Check, ...]:
    return tuple(sorted(defined_below(Check, "inferproof.checks"), key=lambda check: check.phase))


def checks_for(rules: Selection) -> list[Check]:
    return [check for check in all_checks() if any(rule in check.settles for rule in rules)]


def steps_for(rules: Selection, *, own_quota: bool) -> list[Step]:
    steps = []
    for check in checks_for(rules):
        allowed = [check.on] if check.on else ROUTES.values()
        routes = [route for route in allowed if any(route in rules.get(rule, ()) for rule in check.settles)]
        each = [Step(check, (route,), route is not routes[0], own_quota) for route in routes]
        steps += each if check.each_route else [Step(check, tuple(routes), own_quota=own_quota)]
    sizes = Counter((step.phase, step.chain[0]) for step in steps)

    def place(step: Step) -> tuple[Phase, bool, int]:
        """An area's checks take turns, so the areas with the most begin first."""
        size = 0 if step.check.alone else sizes[step.phase, step.chain[0]]
        return step.phase, step.check.alone is not (step.phase is Phase.FREE), -size

    return sorted(steps, key=place)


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
                    gc.freeze()  # Hypothesis collects all garbage in each new thread, which would stall the other calls
                    slots.limited.add(thread := threading.Thread(target=work, args=[step], daemon=True))
                    thread.start()
            step, error = ended.get()
            if error:
                raise error
            running.remove(step)
            left.remove(step)
            yield step
    finally:
        gc.unfreeze()
        if left:
            slots.close()
