"""Stored responses, for an endpoint that keeps none."""

from inferproof_planted.call import Call
from inferproof_planted.events import Json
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

    def keep(body: Json) -> None:
        if response := body if reply.events is None else body.get("response"):
            call.state[response["id"]] = [*turns, *response["output"]], response

    if reply.ok and call.body.get("store") is not False:
        reply.edit_json(keep)
    return reply
