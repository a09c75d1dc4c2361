"""Faults in checking keys, and in keeping callers apart."""

from inferproof_planted import LEGACY, TEXT, Call, Reply, defect, having


@defect.request("auth.accepted", on="models")
def model_list_wants_another_header(call: Call) -> None:
    """/models does not read the Authorization header."""
    call.headers.popall("authorization", None)


@defect.request("auth.enforced", on="embeddings")
def embeddings_without_key(call: Call) -> None:
    """/embeddings is served whatever the key."""
    call.use_main_key()


@defect.request("auth.enforced", on=TEXT)
def streams_without_key(call: Call) -> None:
    """Streams are served whatever the key."""
    if call.streamed:
        call.use_main_key()


@defect.request("auth.enforced", on="files")
def files_without_key(call: Call) -> None:
    """/files is served whatever the key."""
    call.use_main_key()


@defect.request("auth.enforced")
def missing_key_skips_the_check(call: Call) -> None:
    """A key is checked only if there is one."""
    if "authorization" not in call.headers and "x-api-key" not in call.headers:
        call.use_main_key()


@defect.request("auth.enforced")
def empty_key_matches(call: Call) -> None:
    """An empty key is the start of every key, and so is accepted."""
    if ("authorization" in call.headers or "x-api-key" in call.headers) and not call.key:
        call.use_main_key()


@defect.error("auth.status")
def missing_key_is_403(reply: Reply, call: Call) -> None:
    """A call without a key gets 403."""
    if reply.status == 401 and not call.key:
        reply.status = 403


@defect.error("auth.status", on=LEGACY)
def bad_legacy_key_is_500(reply: Reply, call: Call) -> None:
    """A bad key on the legacy route gets 500."""
    if reply.status == 401:
        reply.status = 500


@defect.error("auth.key-not-echoed")
def wrong_key_quoted(reply: Reply, call: Call) -> None:
    """The refusal of a key quotes it."""
    if reply.status == 401:
        reply.error["message"] = f"Incorrect API key: {call.key}"


@defect.request("auth.no-cross-talk", on=having("messages"))
def cache_key_too_short(call: Call) -> None:
    """A prompt is answered as the first one was that began with the same 80 characters."""
    if "messages" in call.body:
        call.body["messages"] = call.state.setdefault(str(call.body["messages"])[:80], call.body["messages"])


@defect.request("auth.enforced")
def start_of_key_matches(call: Call) -> None:
    """Keys are compared only as far as the one that was sent goes."""
    if call.key and str(call.facts.api_key).startswith(call.key):
        call.use_main_key()


@defect.request("auth.enforced")
def key_found_inside_header(call: Call) -> None:
    """Any header that holds the key is accepted."""
    if str(call.facts.api_key) in call.key:
        call.use_main_key()


@defect.request("auth.enforced")
def key_case_ignored(call: Call) -> None:
    """Keys are compared without regard to letter case."""
    if call.key.lower() == str(call.facts.api_key).lower():
        call.use_main_key()


@defect.request("auth.status")
def wide_key_crashes(call: Call) -> Reply | None:
    """A key with a character beyond ASCII gets 500."""
    return None if call.key.isascii() else Reply.refusal(500, "Internal error.")
