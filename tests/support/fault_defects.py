"""Gateways that work until something breaks. Each names the invariant that must catch it."""

import asyncio
import contextlib
import sqlite3

import aiohttp
import orjson
from multidict import CIMultiDict

from inferproof_planted import DONE, Cut, Reply, defect


def _finish_of(chunk):
    return chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}


@defect.stream("streaming.cut-shows")
async def invents_a_finish(events, call):
    """A broken upstream stream is closed with finish_reason stop and [DONE]."""
    last = None
    try:
        async for last in events:
            yield last
    except Cut:
        yield _finish_of(last)
        yield DONE


@defect.stream("streaming.cut-shows")
async def closes_cleanly(events, call):
    """A broken upstream stream just ends."""
    with contextlib.suppress(Cut):
        async for event in events:
            yield event


@defect.stream("streaming.cut-shows")
async def swallows_the_error(events, call):
    """An error event is dropped, and [DONE] is not."""
    async for event in events:
        if not (isinstance(event, dict) and "error" in event):
            yield event


@defect.stream("streaming.cut-shows")
async def always_says_done(events, call):
    """[DONE] is sent whether or not the upstream finished."""
    async for event in events:
        if event != DONE:
            yield event
    yield DONE


@defect.stream("streaming.early-end-shows")
async def relays_an_early_end(events, call):
    """A stream without a finish is passed on as it is."""
    async for event in events:
        yield event


@defect.stream("streaming.one-attempt")
async def restarts_in_mid_stream(events, call):
    """A broken stream is tried again, and the new one is sent from its start."""
    try:
        async for event in events:
            yield event
    except Cut:
        async for event in (await call.forward()).events:
            yield event


@defect.stream("streaming.one-attempt")
async def resumes_another_answer(events, call):
    """A broken stream is tried again, and as many events are skipped as were sent."""
    sent = 0
    try:
        async for event in events:
            sent += 1
            yield event
    except Cut:
        async for event in (await call.forward(seed=1)).events:
            if (sent := sent - 1) < 0:
                yield event


async def _post(call, consume):
    """A call of the defect's own, which the planting proxy does not close when the client leaves."""
    url = f"{call.state['upstream']}/chat/completions"
    async with aiohttp.ClientSession() as session, session.post(url, json=call.body) as response:
        return await consume(response)


@defect.around("streaming.text-intact")
async def loses_a_split_event(call):
    """The third event is lost if any does not arrive in one read. A busy machine joins many reads, but not all."""

    async def consume(response):
        received, was_split = b"", False
        async for read in response.content.iter_any():
            received += read
            was_split |= not received.endswith(b"\n\n")
        events = [event + b"\n\n" for event in received.split(b"\n\n")[:-1]]
        return Reply.stream(event for position, event in enumerate(events) if not (was_split and position == 2))

    return await _post(call, consume) if call.streamed else await call.forward()


@defect.stream("streaming.keep-alive")
async def drops_comments(events, call):
    """Keep-alive comments are not passed on."""
    async for event in events:
        if isinstance(event, dict) or not event.startswith(b":"):
            yield event


@defect.error("errors.fault-status")
def blames_the_client(reply, call):
    """An upstream's failure becomes a 400."""
    reply.status = 400


@defect.error("errors.fault-status")
def hides_errors_in_a_200(reply, call):
    """A refusal arrives inside a 200."""
    return Reply.stream([reply.body, DONE]) if call.streamed else Reply.of(reply.body)


@defect.error("errors.fault-shape")
def answers_with_a_web_page(reply, call):
    """An error is HTML."""
    return Reply(502, CIMultiDict({"content-type": "text/html"}), raw=b"<h1>Bad Gateway</h1>")


@defect.stream("errors.deadline")
async def hangs_after_a_break(events, call):
    """The client's stream stays open when the upstream's breaks."""
    try:
        async for event in events:
            yield event
    except Cut:
        await asyncio.Event().wait()


@defect.around("errors.rides-out")
async def gives_up_too_soon(call):
    """The upstream has half a second to answer."""
    try:
        return await asyncio.wait_for(call.forward(), 0.5)
    except TimeoutError:
        return Reply.refusal(504, "Too slow.")


@defect.around("errors.recovers")
async def never_closes_its_breaker(call):
    """After one failure, every call is refused."""
    if call.state.get("open"):
        return Reply.refusal(503, "No healthy upstream.")
    reply = await call.forward()
    call.state["open"] = call.state.get("open") or not reply.ok
    return reply


@defect.around("errors.recovers")
async def runs_out_of_slots(call):
    """After one failure, every call is told to come back in a moment."""
    if call.state.get("full"):
        return Reply.refusal(429, "Too many calls at once.", headers={"retry-after-ms": "100"})
    reply = await call.forward()
    call.state["full"] = call.state.get("full") or not reply.ok
    return reply


@defect.around("errors.fails-over")
async def knows_one_replica(call):
    """The second replica is never called."""
    return await call.forward()


async def _retried(call, attempts):
    for _ in range(attempts):
        reply = await call.forward()
        if reply.ok:
            break
    return reply


@defect.around("errors.bounded-retries")
async def storms(call):
    """A failure is tried until it passes."""
    return await _retried(call, 10_000)


@defect.around("rate-limit.gateway-waits")
async def ignores_retry_after(call):
    """A 429 is tried four times without a pause."""
    return await _retried(call, 4)


@defect.error("rate-limit.wait-relayed")
def drops_retry_after(reply, call):
    """The upstream's Retry-After is lost."""
    reply.headers.popall("retry-after", None)


@defect.error("rate-limit.wait-relayed")
def shortens_retry_after(reply, call):
    """Retry-After is always 1."""
    reply.headers["retry-after"] = "1"


def _detached(call, consume):
    call.state[id(call)] = task = asyncio.ensure_future(_post(call, consume))
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


@defect.around("streaming.stops-when-left")
async def reads_on_for_nobody(call):
    """The upstream's stream is read to its end, whether or not the client is there."""
    if not call.streamed:
        return await call.forward()
    lines = asyncio.Queue()

    async def consume(response):
        async for line in response.content:
            lines.put_nowait(line)

    async def events():
        while line := await lines.get():
            yield line

    _detached(call, consume).add_done_callback(lambda _: lines.put_nowait(b""))
    reply = Reply.stream([])
    reply.events = events()
    return reply


@defect.around("usage.stops-when-left")
async def waits_for_nobody(call):
    """An unstreamed call runs to its end, whether or not the client is there."""
    if call.streamed:
        return await call.forward()
    return Reply.of(orjson.loads(await asyncio.shield(_detached(call, aiohttp.ClientResponse.read))))


@defect.around("rate-limit.slots-return")
async def keeps_a_failed_calls_slot(call):
    """One of 9 slots is given back only if the upstream answered well."""
    state = call.state
    if state.setdefault("taken", 0) >= 9:
        return Reply.refusal(429, "Too many calls at once.")
    state["taken"] += 1
    reply = await call.forward()
    state["taken"] -= reply.ok
    return reply


@defect.around("rate-limit.no-silent-queue")
async def has_a_small_pool(call):
    """Calls wait for one of 5 connections."""
    async with call.state.setdefault("pool", asyncio.Semaphore(5)):
        return await call.forward()


@defect.around("usage.once-under-fault")
async def bills_each_attempt(call):
    """After a retry, the prompt is counted twice."""
    reply = await call.forward()
    if reply.ok:
        return reply
    reply = await call.forward()
    if usage := reply.body.get("usage"):
        usage["total_tokens"] += usage["prompt_tokens"]
        usage["prompt_tokens"] *= 2
    return reply


@defect.around("streaming.done")
async def forgets_done_after_a_retry(call):
    """A stream that needed a second attempt has no [DONE]."""
    reply = await call.forward()
    if reply.ok or not call.streamed:
        return reply
    return Reply.stream([event async for event in (await call.forward()).events if event != DONE])


# These stand before the reference pipeline.


@defect.reply("rate-limit.quota-returns")
def keeps_a_failed_calls_estimate(reply, call):
    """What a failed call reserved is never given back."""
    call.state["kept"] = call.state.get("kept", 0) + (0 if reply.ok else call.cap)
    if remaining := reply.headers.get("x-ratelimit-remaining-tokens"):
        reply.headers["x-ratelimit-remaining-tokens"] = str(int(remaining) - call.state["kept"])


@defect.around("rate-limit.holds-under-fault")
async def fails_open(call):
    """Without Redis, calls go straight to the engine."""
    reply = await call.forward()
    if reply.error.get("code") != "limiter_unavailable":
        return reply
    body = await _post(call, aiohttp.ClientResponse.read)
    return Reply.stream([body]) if call.streamed else Reply.of(orjson.loads(body))


async def _amend_ledger(call, statement, request_id):
    """Once the gateway has written the call's row."""
    for _ in range(500):
        with contextlib.closing(sqlite3.connect(call.state["ledger"], timeout=10)) as database, database:
            if database.execute(statement, [request_id]).rowcount:
                return
        await asyncio.sleep(0.02)


@defect.around("usage.ledger")
async def charges_for_failures(call):
    """A call that failed is charged."""
    reply = await call.forward()
    if not reply.ok:
        await _amend_ledger(
            call, "UPDATE charges SET cost = '0.01' WHERE request_id = ?", reply.headers["x-request-id"]
        )
    return reply


@defect.around("usage.ledger-total")
async def charges_a_hidden_retry(call):
    """An unstreamed call is made twice, and both are charged."""
    if not call.streamed:
        await call.forward()
    return await call.forward()


@defect.around("usage.ledger-total")
async def loses_earlier_charges(call):
    """A failure takes the last charge before it out of the ledger."""
    reply = await call.forward()
    if reply.ok and call.cap == 1:
        call.state["earlier"] = reply.headers["x-request-id"]
    elif not reply.ok and (earlier := call.state.pop("earlier", None)):
        await _amend_ledger(call, "UPDATE charges SET request_id = 'lost', cost = '0' WHERE request_id = ?", earlier)
    return reply
