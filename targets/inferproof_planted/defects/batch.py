"""Defects in /files and /batches."""

from inferproof_planted import Call, Json, Reply, defect
from inferproof_planted.batch_lines import result_lines


def _drop_from_query(call: Call, name: str) -> None:
    call.query = "&".join(pair for pair in call.query.split("&") if not pair.startswith(f"{name}="))


@defect.whole("batch.file", on="files")
def file_size_zero(body: Json, call: Call) -> None:
    """A file's size is given as 0."""
    if body.get("object") == "file":
        body["bytes"] = 0


@defect.reply("batch.file", on="files")
def file_content_garbled(reply: Reply, call: Call) -> None:
    """A file's wide characters come back garbled."""
    if reply.raw:
        reply.raw = reply.raw.decode("latin-1").encode()


@defect.request("batch.file-deleted", on="files")
def deleted_file_stays(call: Call) -> Reply | None:
    """Deleting a file succeeds and does nothing."""
    deleted = {"id": call.route.rpartition("/")[2], "object": "file", "deleted": True}
    return Reply.of(deleted) if call.method == "DELETE" else None


@defect.whole("batch.object", on="batches")
def batch_status_home_made(body: Json, call: Call) -> None:
    """A finished batch is `succeeded`."""
    if body.get("status") == "completed":
        body["status"] = "succeeded"


@defect.around("batch.cancel", on="batches")
async def cancel_does_nothing(call: Call) -> Reply:
    """Cancelling is acknowledged, and the batch runs on."""
    if not call.route.endswith("/cancel"):
        return await call.forward()
    call.method, call.route = "GET", call.route.removesuffix("/cancel")
    reply = await call.forward()
    reply.body["status"] = "cancelling"
    return reply


@defect.whole("batch.result-files", on="batches")
def errors_in_output_file(body: Json, call: Call) -> None:
    """The output file and the error file change places."""
    body["output_file_id"], body["error_file_id"] = body.get("error_file_id"), body.get("output_file_id")


@defect.reply("batch.result-files", on="files")
def result_body_unwrapped(reply: Reply, call: Call) -> None:
    """A line's response is the completion itself, without status_code and body."""
    with result_lines(reply, call) as lines:
        for line in lines:
            line["response"] = (line["response"] or {}).get("body")


@defect.whole("batch.custom-ids", on="batches")
def failed_lines_vanish(body: Json, call: Call) -> None:
    """There is no error file."""
    body["error_file_id"] = None


@defect.reply("batch.custom-ids", on="files")
def result_line_doubled(reply: Reply, call: Call) -> None:
    """A result file's last line is written twice."""
    with result_lines(reply, call) as lines:
        lines += lines[-1:]


@defect.whole("batch.counts", on="batches")
def failures_counted_as_completed(body: Json, call: Call) -> None:
    """request_counts has the failed requests under completed."""
    if counts := body.get("request_counts"):
        counts |= {"completed": counts["completed"] + counts["failed"], "failed": 0}


@defect.reply("batch.own-results", on="files")
def results_under_wrong_ids(reply: Reply, call: Call) -> None:
    """Each result stands under its neighbour's custom_id."""
    with result_lines(reply, call) as lines:
        names = [line["custom_id"] for line in lines]
        for line, name in zip(lines, names[1:] + names[:1], strict=True):
            line["custom_id"] = name


@defect.request("batch.pages", on="batches")
def batch_list_ignores_after(call: Call) -> None:
    """Every page of the list is the first."""
    _drop_from_query(call, "after")


@defect.request("batch.pages", on="batches")
def batch_list_ignores_limit(call: Call) -> None:
    """The list comes whole, whatever the limit."""
    _drop_from_query(call, "limit")


@defect.request("batch.record", on="batches")
def batch_metadata_dropped(call: Call) -> None:
    """A batch's metadata is accepted and dropped."""
    call.body.pop("metadata", None)


@defect.error("batch.unknown-refused", on="batches")
def unknown_batch_in_progress(reply: Reply, call: Call) -> Reply | None:
    """A batch that does not exist is in progress."""
    batch = {"id": call.route.rpartition("/")[2], "object": "batch", "status": "in_progress"}
    return Reply.of(batch) if call.method == "GET" and reply.status == 404 else None


@defect.whole("batch.pages", on="batches")
def batch_list_never_has_more(body: Json, call: Call) -> None:
    """Every page says that it is the last."""
    if "has_more" in body:
        body["has_more"] = False


@defect.whole("batch.pages", on="batches")
def second_batch_page_empty(body: Json, call: Call) -> None:
    """Nothing comes after any batch."""
    if "after=" in call.query:
        body["data"] = []


@defect.whole("batch.file-list", on="files")
def result_files_unlisted(body: Json, call: Call) -> None:
    """The list of files has only uploads."""
    if "data" in body:
        body["data"] = [file for file in body["data"] if file["purpose"] == "batch"]


@defect.request("batch.file-list", on="files")
def file_list_ignores_purpose(call: Call) -> None:
    """Files of every purpose are listed, whichever was asked for."""
    _drop_from_query(call, "purpose")


@defect.request("batch.file-list", on="files")
def file_list_ignores_after(call: Call) -> None:
    """Every page of files is the first."""
    _drop_from_query(call, "after")


@defect.reply("batch.result-record", on="files")
def result_file_has_no_record(reply: Reply, call: Call) -> Reply | None:
    """A result file can be downloaded, but not looked up."""
    return Reply.refusal(404, "No such file.") if reply.body.get("purpose") == "batch_output" else None
