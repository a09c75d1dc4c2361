"""Faults in the shape, status and headers of errors."""

from inferproof_planted import DONE, LEGACY, TEXT, Call, Reply, defect


def _set_id(reply: Reply, value: str | None) -> None:
    for name in ("x-request-id", "request-id"):
        if reply.headers.popall(name, None) and value:
            reply.headers[name] = value


@defect.error("errors.status")
def error_in_a_200(reply: Reply, call: Call) -> None:
    """An invalid request gets its error with the status 200."""
    if reply.status == 400:
        reply.status = 200


@defect.error("errors.status", on="embeddings")
def embedding_error_in_a_200(reply: Reply, call: Call) -> None:
    """Errors on /embeddings have the status 200."""
    reply.status = 200


@defect.error("errors.status", on=TEXT)
def invalid_request_gets_empty_stream(reply: Reply, call: Call) -> Reply | None:
    """An invalid streamed request gets a 200 and only [DONE]."""
    return Reply.stream([DONE]) if call.streamed and reply.status == 400 else None


@defect.error("errors.shape")
def error_is_a_string(reply: Reply, call: Call) -> None:
    """`error` is a string."""
    reply.body = {"error": reply.error.get("message"), "error_type": "validation"}


@defect.error("errors.shape")
def framework_validation_errors(reply: Reply, call: Call) -> None:
    """A field of the wrong type gets the web framework's own `detail` list."""
    if reply.code == "invalid_type":
        reply.body = {"detail": [{"loc": ["body", reply.error.get("param")], "msg": reply.error["message"]}]}


@defect.error("errors.shape", on=TEXT)
def streamed_error_is_plain_text(reply: Reply, call: Call) -> None:
    """The refusal of a streamed request is plain text."""
    if call.streamed:
        reply.raw, reply.headers["content-type"] = str(reply.error.get("message")).encode(), "text/plain"


@defect.error("errors.shape", on=LEGACY)
def legacy_error_without_message(reply: Reply, call: Call) -> None:
    """Errors on the legacy route have an empty message."""
    reply.error["message"] = ""


@defect.error("errors.route-shape", by_route=False)
def unknown_route_is_html(reply: Reply, call: Call) -> None:
    """An unknown route gets a web page."""
    if reply.status == 404 and reply.code != "model_not_found":
        reply.raw, reply.headers["content-type"] = b"<h1>Not Found</h1>", "text/html"


@defect.error("errors.fields")
def param_is_a_list(reply: Reply, call: Call) -> None:
    """`error.param` is a path, as a list."""
    reply.error["param"] = ["body", reply.error.get("param")]


@defect.error("errors.request-id")
def errors_without_request_id(reply: Reply, call: Call) -> None:
    """Errors have no request id."""
    _set_id(reply, None)


@defect.reply("errors.request-id")
def streams_without_request_id(reply: Reply, call: Call) -> None:
    """Streams have no request id."""
    if reply.events:
        _set_id(reply, None)


@defect.reply("errors.unique-request-id")
def request_id_from_the_body(reply: Reply, call: Call) -> None:
    """The request id is a hash of the request."""
    _set_id(reply, f"req_{hash(call.raw):x}")


@defect.error("errors.before-stream", on=TEXT)
def invalid_request_fails_in_stream(reply: Reply, call: Call) -> Reply | None:
    """An invalid streamed request gets a 200, then an error event."""
    return Reply.stream([reply.body, DONE]) if call.streamed and reply.status == 400 else None


@defect.error("errors.unknown-route", by_route=False)
def unknown_route_is_200(reply: Reply, call: Call) -> None:
    """An unknown route gets the home page of a web application."""
    if reply.status == 404 and reply.code != "model_not_found":
        reply.status, reply.raw, reply.headers["content-type"] = 200, b"<!doctype html><p>Chat", "text/html"


@defect.request("errors.unknown-route", on=LEGACY)
def get_on_completions_is_200(call: Call) -> Reply | None:
    """GET on /completions is answered as a health check."""
    return Reply.of({"status": "ok"}) if call.method == "GET" else None


@defect.error("errors.fields")
def null_written_as_none(reply: Reply, call: Call) -> None:
    """An error without a `param` has the string "None" there."""
    reply.error["param"] = reply.error.get("param") or "None"
