"""Noise that is no bug of state."""

import zlib

from inferproof_planted import CHAT, Reply, defect


@defect.request("identity.same-in-company", on=CHAT)
def batches_flip_near_ties(call):
    """One prompt in eight gets another answer the first time, as from a cold cache or another batch."""
    said = call.body["messages"][-1] if call.body.get("messages") else {}
    if isinstance(text := said.get("content"), str):
        if text not in call.state and zlib.crc32(text.encode()) % 8 == 0:
            said["content"] = text[:-1] + "!"
        call.state[text] = True


@defect.request("identity.same-in-company", on=CHAT)
def every_seventh_call_fails(call):
    """Whatever is sent beside it."""
    call.state["calls"] = call.state.get("calls", 0) + 1
    return None if call.state["calls"] % 7 else Reply.refusal(500, "A passing fault.")
