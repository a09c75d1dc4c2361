"""Faults in the shape of a completion, and in its log probabilities."""

import re

from inferproof_planted import CHAT, LEGACY, TEXT, Call, Json, Reply, defect, having, message_of, set_text, text_of


def _logprobs(choice: Json) -> list[Json]:
    return (choice.get("logprobs") or {}).get("content") or []


@defect.reply("sampling.json", on=TEXT)
def json_labelled_text(reply: Reply, call: Call) -> None:
    """A completion is labelled text/plain."""
    if reply.ok and not reply.events:
        reply.headers["content-type"] = "text/plain"


@defect.request("sampling.json", on=LEGACY)
def legacy_streams_by_default(call: Call) -> None:
    """The legacy route streams unless it is told not to."""
    if call.body:
        call.body.setdefault("stream", True)


@defect.whole("sampling.shape")
def created_in_milliseconds(body: Json, call: Call) -> None:
    """`created` is in milliseconds."""
    body["created"] *= 1000


@defect.whole("sampling.shape", on=LEGACY)
def legacy_object_is_chat(body: Json, call: Call) -> None:
    """A legacy completion calls itself a chat completion."""
    body["object"] = "chat.completion"


@defect.whole("sampling.shape", on=CHAT)
def message_without_role(body: Json, call: Call) -> None:
    """The message has no role."""
    for choice in body["choices"]:
        del choice["message"]["role"]


@defect.choice("sampling.finish-reason")
def home_made_finish(choice: Json, call: Call) -> None:
    """The cap is called `max_tokens`."""
    if choice["finish_reason"] == "length":
        choice["finish_reason"] = "max_tokens"


@defect.choice("sampling.finish-reason", on=CHAT)
def natural_end_without_finish(choice: Json, call: Call) -> None:
    """An unstreamed answer that ends by itself has a null finish_reason."""
    if not call.streamed and choice["finish_reason"] == "stop":
        choice["finish_reason"] = None


@defect.choice("sampling.finish-reason", on=LEGACY)
def unfinished_is_empty_string(choice: Json, call: Call) -> None:
    """Legacy chunks before the last have an empty string as their finish_reason."""
    choice["finish_reason"] = choice["finish_reason"] or ""


@defect.request("sampling.choices", on=(CHAT, LEGACY))
def n_ignored(call: Call) -> None:
    """`n` is accepted and ignored."""
    call.body.pop("n", None)


@defect.request("sampling.choices", on=CHAT)
def n_ignored_in_streams(call: Call) -> None:
    """A chat stream has one choice, whatever `n` is."""
    if call.streamed:
        call.body.pop("n", None)


@defect.whole("sampling.choices")
def choices_share_an_index(body: Json, call: Call) -> None:
    """Every choice has the index 0."""
    for choice in body["choices"]:
        choice["index"] = 0


@defect.request("sampling.choices", on=LEGACY)
def only_first_prompt_answered(call: Call) -> None:
    """Of a list of prompts, only the first is answered."""
    if isinstance(call.body.get("prompt"), list):
        call.body["prompt"] = call.body["prompt"][:1]


@defect.json("sampling.created")
def created_is_uptime(body: Json, call: Call) -> None:
    """`created` counts from the server's start."""
    body["created"] = 4711


@defect.choice("sampling.control-tokens", on=TEXT)
def end_marker_leaks(choice: Json, call: Call) -> None:
    """An answer that ends by itself ends with the template's end marker."""
    if choice["finish_reason"] == "stop" and not call.stops and not message_of(choice).get("tool_calls"):
        set_text(choice, text_of(choice) + "<|im_end|>")


@defect.choice("sampling.characters", on=TEXT)
def tokens_decoded_one_by_one(choice: Json, call: Call) -> None:
    """Streamed or not, a character of several tokens becomes U+FFFD."""
    if text := text_of(choice):
        set_text(choice, re.sub("[^\x00-\u07ff]", "\ufffd\ufffd", text))


@defect.choice("sampling.characters", on=TEXT)
def output_encoded_twice(choice: Json, call: Call) -> None:
    """The output's UTF-8 is read as Latin-1 and encoded again."""
    if text := text_of(choice):
        set_text(choice, text.encode().decode("latin-1"))


@defect.json("sampling.unique-id", on=TEXT)
def constant_completion_id(body: Json, call: Call) -> None:
    """Every completion has the same id."""
    body["id"] = "chatcmpl-1"


@defect.choice("sampling.logprobs", on=having("top_logprobs"))
def streamed_logprobs_missing(choice: Json, call: Call) -> None:
    """A chat stream has no log probabilities."""
    if call.streamed:
        choice["logprobs"] = None


@defect.request("sampling.logprobs", on=LEGACY)
def zero_logprobs_taken_for_none(call: Call) -> None:
    """On the legacy route `logprobs: 0` gives none."""
    if not call.body.get("logprobs"):
        call.body.pop("logprobs", None)


@defect.choice("sampling.logprobs", on=having("top_logprobs"))
def first_logprob_missing(choice: Json, call: Call) -> None:
    """The first token has no entry."""
    if _logprobs(choice) and call.notes.setdefault(choice["index"], choice) is choice:
        del _logprobs(choice)[0]


@defect.choice("sampling.logprobs", on=having("top_logprobs"))
def probabilities_not_logarithms(choice: Json, call: Call) -> None:
    """`logprob` holds the probability."""
    for entry in _logprobs(choice):
        entry["logprob"] = 2.718 ** entry["logprob"]


@defect.request("sampling.logprobs", on=having("top_logprobs"))
def one_alternative_too_many(call: Call) -> None:
    """There is one more alternative than `top_logprobs` asks for."""
    if call.body.get("top_logprobs") in range(1, 20):
        call.body["top_logprobs"] += 1


@defect.choice("sampling.logprobs", on=LEGACY)
def later_prompts_without_logprobs(choice: Json, call: Call) -> None:
    """Of a list of prompts, only the first gets log probabilities."""
    if isinstance(call.body["prompt"], list) and choice["index"]:
        choice["logprobs"] = None


@defect.choice("sampling.logprobs-agree", on=having("top_logprobs"))
def alternatives_are_placeholders(choice: Json, call: Call) -> None:
    """In a stream, every alternative has a logprob of 0."""
    for entry in _logprobs(choice) if call.streamed else []:
        for alternative in entry["top_logprobs"]:
            alternative["logprob"] = 0.0


@defect.choice("sampling.logprobs-agree", on=having("top_logprobs"))
def logprob_taken_after_sampling(choice: Json, call: Call) -> None:
    """The chosen token's logprob is 0, while its alternatives have their own."""
    for entry in _logprobs(choice):
        entry["logprob"] = 0.0


@defect.choice("sampling.logprobs-agree", on=having("top_logprobs"))
def alternatives_capped_at_five(choice: Json, call: Call) -> None:
    """There are never more than five alternatives."""
    for entry in _logprobs(choice):
        del entry["top_logprobs"][5:]


@defect.choice("sampling.logprobs-spelling", on=having("top_logprobs"))
def tokens_in_vocabulary_spelling(choice: Json, call: Call) -> None:
    """Tokens have the vocabulary's mark in place of a space."""
    for entry in _logprobs(choice):
        entry["token"] = entry["token"].replace(" ", "Ġ")


@defect.choice("sampling.logprobs-spelling", on=having("top_logprobs"))
def bytes_of_the_decoded_token(choice: Json, call: Call) -> None:
    """`bytes` are those of the token's text, so the pieces of a wide character are lost."""
    for entry in _logprobs(choice):
        entry["bytes"] = list(bytes(entry["bytes"]).decode(errors="replace").encode())


@defect.choice("sampling.logprobs-spelling", on=LEGACY)
def offsets_restart_in_each_chunk(choice: Json, call: Call) -> None:
    """In a stream, `text_offset` counts from the start of each chunk."""
    if offsets := (choice.get("logprobs") or {}).get("text_offset"):
        offsets[:] = [offset - offsets[0] for offset in offsets]


@defect.choice("sampling.prompt-logprobs", on=LEGACY)
def prompt_is_not_scored(choice: Json, call: Call) -> None:
    """With `echo`, only the last five tokens have log probabilities."""
    for column in (choice.get("logprobs") or {}).values() if call.body.get("echo") else ():
        del column[:-5]


@defect.json("sampling.optional-fields")
def fingerprint_is_a_number(body: Json, call: Call) -> None:
    """`system_fingerprint` is a number."""
    body["system_fingerprint"] = 7


@defect.chunk("sampling.optional-fields")
def empty_usage_in_chunks(chunk: Json, call: Call) -> None:
    """Chunks without usage have `usage: {}`."""
    chunk["usage"] = chunk.get("usage") or {}


@defect.request("sampling.optional-fields", on=CHAT)
def false_logprobs_taken_for_true(call: Call) -> None:
    """`logprobs: false` gives log probabilities."""
    if call.body.get("logprobs") is False:
        call.body["logprobs"] = True


@defect.choice("sampling.logprobs-spelling")
def spaces_lost_from_the_text(choice: Json, call: Call) -> None:
    """Streamed or not, the text has no spaces."""
    if text := text_of(choice):
        set_text(choice, text.replace(" ", ""))


@defect.choice("sampling.logprobs-agree", on=having("top_logprobs"))
def streamed_alternatives_never_advance(choice: Json, call: Call) -> None:
    """Each token of a stream has the alternatives of the first."""
    for entry in _logprobs(choice) if call.streamed else []:
        entry["top_logprobs"] = call.notes.setdefault(f"alternatives {choice['index']}", entry["top_logprobs"])
