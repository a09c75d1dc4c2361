"""Stored responses, for an endpoint that keeps none."""

from inferproof_planted.call import Call
from inferproof_planted.events import Events, Json
from inferproof_planted.reply import Reply


async def with_store(call: Call) -> Reply:
    """Keeps responses in the hook's state, to be fetched, deleted and continued."""
    name = call.route.partition("/")[2] or call.body.get("previous_response_id")
    if name and name not in call.state:
        return Reply.refusal(404, "No response has this id.")
    if call.method == "DELETE":
        del call.state[name]
        return Reply.of({"id": name, "object": "response", "deleted": True})
    if call.method == "GET":
        return Reply.of(call.state[name][1]) if name else await call.forward()
    said = call.body.get("input")
    if not isinstance(said, str | list):
        return await call.forward()
    turns: list[Json] = [*(call.state[name][0] if name else [])]
    turns += [{"role": "user", "content": said}] if isinstance(said, str) else said
    reply = await call.forward(previous_response_id=None, input=turns) if name else await call.forward()

    def keep(response: Json) -> None:
        call.state[response["id"]] = [*turns, *response["output"]], response

    async def kept(events: Events) -> Events:
        async for event in events:
            if isinstance(event, dict) and "response" in event:
                keep(event["response"])
            yield event

    if reply.ok and call.body.get("store") is not False:
        if reply.events is None:
            keep(reply.body)
        else:
            reply.events = kept(reply.events)
    return reply
