"""Correct ways to differ in /files and /batches."""

from inferproof_planted import Call, Json, Reply, dialect
from inferproof_planted.batch_lines import result_lines


@dialect.request(on="batches")
def files_without_batches(call: Call) -> Reply:
    """Files can be uploaded, and there is no /batches."""
    return Reply.refusal(404, "Not found.")


@dialect.whole(on="batches")
def batch_takes_hours(body: Json, call: Call) -> None:
    """A batch is still in progress long after it was made."""
    if body.get("status") not in ("cancelling", "cancelled"):
        body |= {"status": "in_progress", "output_file_id": None, "error_file_id": None}


@dialect.request(on="files")
def invalid_line_refuses_the_file(call: Call) -> Reply | None:
    """A file with an invalid request is refused as a whole."""
    invalid = b'"messages":[]' in call.raw.replace(b" ", b"")
    return Reply.refusal(400, "Line 1 has no messages.", param="file") if invalid else None


@dialect.reply(on="files")
def results_in_any_order(reply: Reply, call: Call) -> None:
    """Results come in reverse order."""
    with result_lines(reply, call) as lines:
        lines.reverse()


@dialect.request(on="files")
def files_are_not_listed(call: Call) -> Reply | None:
    """There is no list of files."""
    return Reply.refusal(405, "Method not allowed.") if (call.method, call.route) == ("GET", "files") else None
