"""Stored responses, for an endpoint that keeps none."""

from inferproof_reference.planted.call import Call
from inferproof_reference.planted.events import Json
from inferproof_reference.planted.reply import Reply


async def with_store(call: Call) -> Reply:
    """Keeps unstreamed responses to a text, in the hook's state, to be fetched, deleted and continued."""
    name = call.route.partition("/")[2] or call.body.get("previous_response_id")
    if name and name not in call.state:
        return Reply.refusal(404, "No response has this id.")
    if call.method == "DELETE":
        del call.state[name]
        return Reply.of({"id": name, "object": "response", "deleted": True})
    if call.method == "GET":
        return Reply.of(call.state[name][1]) if name else await call.forward()
    if not isinstance(text := call.body.get("input"), str):
        return await call.forward()
    turns: list[Json] = [*(call.state[name][0] if name else []), {"role": "user", "content": text}]
    reply = await call.forward(previous_response_id=None, input=turns) if name else await call.forward()
    if reply.ok and reply.body and call.body.get("store") is not False:
        call.state[reply.body["id"]] = [*turns, *reply.body["output"]], reply.body
    return reply
