"""Twenty bugs of state, each modelled on the symptom in a public report, which its docstring names.

They are not in the catalogue of defects, because a default check need not catch them all.
"""

import asyncio
import copy
import json
import time

from inferproof_planted import TEXT, Cut, Reply, defect, set_text, text_of

RULE = "identity.same-in-company"
LARGE_BYTES = 1500
STEP_S = 0.02  # a call is in the batch for at least this long
DEFECTS = []


def state_defect(hook):
    """The hook gets the call and the others in flight. The notes of a call say how it went."""

    async def tracked(call):
        flying = call.state.setdefault("flying", [])
        call.notes["last"], call.state["last"] = call.state.get("last"), call
        call.notes["asked"], call.notes["text"] = copy.deepcopy(call.body), ""
        flying.append(call)

        def land():
            flying[:] = [one for one in flying if one is not call]
            call.notes["last"] = None

        async def watched(events):
            ended = False
            try:
                async for event in events:
                    call.notes["text"] += "".join(map(text_of, choices(event)))
                    yield event
                    await asyncio.sleep(0.002)
                ended = True
            finally:
                land()
                if not ended:
                    call.state["left"] = call
                    for other in flying:
                        other.notes["saw a cancel"] = True

        reply = None
        try:
            await asyncio.sleep(STEP_S)
            reply = await hook(call, [one for one in flying if one is not call]) or await call.forward()
        finally:
            if reply is None or reply.events is None:
                land()
        if reply.events is not None:
            reply.events = watched(reply.events)
        return reply

    tracked.__name__, tracked.__doc__ = hook.__name__, hook.__doc__
    DEFECTS.append(defect.around(RULE, on=TEXT)(tracked))


def choices(event):
    return event.get("choices") or [] if isinstance(event, dict) else []


def field(call):
    return "messages" if "messages" in call.body else "prompt"


def prompt(call):
    return json.dumps(call.notes["asked"].get(field(call)))


def take_prompt(call, other):
    if other and field(other) == field(call):
        call.body[field(call)] = other.notes["asked"].get(field(call))


def garble(call):
    """The simulated model answers other last words as a real one would with a damaged cache."""
    holder, name = (call.body["messages"][-1], "content") if call.body.get("messages") else (call.body, "prompt")
    if isinstance(holder.get(name), str):
        holder[name] = holder[name][:-12] + holder[name][-12:][::-1]


def large(call):
    return len(prompt(call)) > LARGE_BYTES


def borrow(call, others, *names):
    for other in others[:1]:
        call.body |= {name: other.notes["asked"][name] for name in names if other.notes["asked"].get(name)}


async def edited(call, edit):
    reply = await call.forward()

    async def each(events):
        async for event in events:
            for choice in choices(event):
                edit(choice)
            yield event

    if reply.events is not None:
        reply.events = each(reply.events)
    return reply


@state_defect
async def answers_a_neighbour(call, others):
    """ml-explore/mlx-lm#965: in a full batch, a call gets the answer to another's prompt."""
    take_prompt(call, others[0] if len(others) >= 3 else None)


@state_defect
async def tokens_cross_streams(call, others):
    """vllm-project/vllm#9910: the tokens of simultaneous streams mix."""

    def swap(choice):
        if text_of(choice) and any(other.streamed for other in others):
            mine = text_of(choice)
            set_text(choice, call.state.get("token", mine))
            call.state["token"] = mine

    return await edited(call, swap)


@state_defect
async def greedy_beside_sampled(call, others):
    """vllm-project/vllm#5607: a greedy answer changes in a batch with other sampling settings."""
    borrow(call, others, "temperature")


@state_defect
async def short_beside_long(call, others):
    """vllm-project/vllm#10336: a short prompt gives garbage in a batch with a long one."""
    if not large(call) and any(map(large, others)):
        garble(call)


@state_defect
async def large_documents_mix(call, others):
    """sgl-project/sglang#4593: of two long prompts together, one is answered from the other."""
    take_prompt(call, next(filter(large, others), None) if large(call) else None)


@state_defect
async def large_prompts_crash(call, others):
    """vllm-project/vllm#23814: the engine fails with several large requests at once."""
    if large(call) and any(map(large, others)):
        return Reply.refusal(500, "The engine failed.")
    return None


@state_defect
async def cancelled_prompt_stays_in_slot(call, others):
    """ollama/ollama#17475: under load, the call after an aborted one is answered from that one's input."""
    left = call.state.pop("left", None)
    take_prompt(call, left if others else None)


@state_defect
async def one_token_short_after_cancel(call, others):
    """tenstorrent/tt-inference-server#3605: the call after a cancelled one gets a token too few."""
    if call.state.pop("left", None) and (call.cap or 0) > 1:
        call.body |= {name: call.cap - 1 for name in ("max_tokens", "max_completion_tokens") if name in call.body}


@state_defect
async def no_answer_after_cancel(call, others):
    """oobabooga/textgen#6966: the call that follows a cancelled stream gets no answer."""
    if call.state.pop("left", None):
        raise Cut


@state_defect
async def cancel_spoils_the_retry(call, others):
    """sgl-project/sglang#22790: an abort leaves half a state, which spoils the next turn on that prefix."""
    if (left := call.state.get("left")) and prompt(left)[:80] == prompt(call)[:80]:
        del call.state["left"]
        garble(call)


@state_defect
async def late_abort_hits_another(call, others):
    """tenstorrent/tt-inference-server#4818: an abort ends a call that nobody cancelled."""

    def mute(choice):
        if call.notes.get("saw a cancel") and text_of(choice):
            set_text(choice, "")

    return await edited(call, mute)


@state_defect
async def reasoning_parser_is_shared(call, others):
    """waybarrios/vllm-mlx#649: overlapping streams flip each other between reasoning and content."""

    def flip(choice):
        if any(other.streamed for other in others) and choice.get("delta", {}).get("content"):
            choice["delta"]["reasoning_content"] = choice["delta"].pop("content")

    return await edited(call, flip)


@state_defect
async def tool_buffer_is_reset(call, others):
    """oracle/langchain-oracle#255: the start of one stream wipes another's half-read tool call."""

    def wipe(choice):
        if any(other.streamed for other in others):
            choice.get("delta", {}).pop("tool_calls", None)

    return await edited(call, wipe)


@state_defect
async def tool_index_is_not_reset(call, others):
    """vllm-project/vllm#40296: a tool parser keeps its buffer from the stream before."""
    last = call.notes["last"]

    def prepend(choice):
        for fragment in choice.get("delta", {}).get("tool_calls") or []:
            if last and last.streamed and last.body.get("tools") and prompt(last) != prompt(call):
                function = fragment.setdefault("function", {})
                function["arguments"] = "}" * bool(function.get("name")) + (function.get("arguments") or "")

    return await edited(call, prepend)


@state_defect
async def batch_takes_first_cap(call, others):
    """EvolvingLMMs-Lab/lmms-eval#1423: a batch runs with the token limit of its first request."""
    if others and others[0].cap and call.cap and others[0].cap < call.cap:
        call.body |= {name: others[0].cap for name in ("max_tokens", "max_completion_tokens") if name in call.body}


@state_defect
async def logprobs_lost_in_mixed_batch(call, others):
    """verl-project/verl-omni#334: log probabilities are dropped if the batch's first request asks for none."""
    if others and not others[0].body.get("logprobs"):
        return await call.forward(logprobs=None, top_logprobs=None)
    return None


@state_defect
async def mixed_batch_crashes(call, others):
    """sgl-project/sglang#26423, vllm-project/vllm#45689: a batch with and without an optional output fails."""
    if call.body.get("logprobs") and any(not other.body.get("logprobs") for other in others):
        return Reply.refusal(500, "list index out of range")
    return None


@state_defect
async def cache_hit_is_corrupt(call, others):
    """tenstorrent/vllm#415: a prompt is right when it misses the prefix cache, and wrong when it hits."""
    seen = call.state.setdefault("seen", set())
    if len(prompt(call)) > 300 and prompt(call)[:300] in seen:
        garble(call)
    seen.add(prompt(call)[:300])


@state_defect
async def blocks_collide(call, others):
    """openvinotoolkit/openvino.genai#3722, vllm-project/vllm#42119: a key that overlooks the middle of a prompt."""
    text = prompt(call)
    if len(text) > 300:
        take_prompt(call, call.state.setdefault((text[:100], len(text), text[-20:]), call))


@state_defect
async def duplicate_in_flight_refused(call, others):
    """BerriAI/litellm#40124: calls at once under one key share a trace id, and are refused as duplicates."""
    call.notes["at"] = time.monotonic()
    if sum(other.key == call.key and call.notes["at"] - other.notes.get("at", 0) < 0.005 for other in others) >= 2:
        return Reply.refusal(400, "Duplicate request ID")
    return None
