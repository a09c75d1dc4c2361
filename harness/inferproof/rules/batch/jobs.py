"""Files, and the course of a batch."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.api.values import as_dict, as_list, as_str
from inferproof.rules.fields import Index, Name, UnixTime, fields, misfit, one_of
from inferproof.rules.outcomes import judge_refused, judge_served
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

OVER = ("completed", "failed", "expired", "cancelled")
_STATUSES = ("validating", "in_progress", "finalizing", "cancelling", *OVER)


def body_of(exchange: Exchange) -> Json:
    return as_dict(exchange.reply.json) if exchange.accepted else {}


@rule(
    "batch.file",
    MUST,
    'An upload gives `object: "file"` with its `id`, name, `purpose` and size; the file comes back unchanged.',
    why="The client cannot name the file, or the batch runs other requests than those that were written.",
    source=spec("POST /files and OpenAIFile"),
    stage=Stage.BILLING,
    repeat=Repeat.NOTHING,
)
def file(uploaded: Exchange, *later: Exchange, content: str) -> Judgement:
    """`later` asked for the file's record or its content."""
    owed = {"id": Name, "object": one_of("file"), "purpose": one_of("batch"), "created_at": UnixTime}
    owed |= {"filename": Name, "bytes": one_of(len(content.encode()))}
    if broken := misfit(body_of(uploaded), fields(**owed), "the file"):
        return broken
    for one in (one for one in later if one.accepted):
        if not one.request.path.endswith("/content"):
            same = {name: one_of(body_of(uploaded)[name]) for name in ("id", "filename")}
            if broken := misfit(body_of(one), fields(**owed | same), "the file's record"):
                return broken
        elif one.body.strip() != content.encode().strip():
            return Broken(f"the uploaded content, {shown(content)}", shown(one.body.decode(errors="replace")))
    return HELD


@rule(
    "batch.file-deleted",
    SHOULD,
    "A deletion is confirmed with `deleted: true`, and the file is gone.",
    why="Prompts that the client believes deleted can still be read.",
    source=spec("DELETE /files/{file_id}", derived=True),
    stage=Stage.BILLING,
    repeat=Repeat.NOTHING,
)
def file_deleted(deletion: Exchange, later: Exchange) -> Judgement:
    if not deletion.ok:
        return None
    if body_of(deletion).get("deleted") is not True:
        return Broken("`deleted: true`", shown(body_of(deletion)))
    unnamed = misfit(body_of(deletion), fields(id=Name), "a deletion")
    return unnamed or judge_refused(later, "a deleted file's content", 404)


@rule(
    "batch.object",
    MUST,
    'A batch is `object: "batch"`, keeps its `id`, endpoint and input file, and has a documented `status`.',
    why="A client polls until it sees a final status that it knows, so it waits for ever.",
    source=spec("Batch"),
    stage=Stage.BILLING,
    repeat=Repeat.NOTHING,
)
def batch_object(created: Exchange, seen: Exchange) -> Judgement:
    if not seen.accepted:
        return judge_served(seen, "a request for a batch that was just created")
    owed = {name: one_of(created.request.json[name]) for name in ("endpoint", "input_file_id", "completion_window")}
    owed |= {
        "id": Name if seen is created else one_of(body_of(created).get("id", "")),
        "object": one_of("batch"),
        "status": one_of(*_STATUSES),
        "created_at": UnixTime,
    }
    counts = as_dict(body_of(seen).get("request_counts"))
    counted = fields(total=Index, completed=Index, failed=Index) if counts else None
    return misfit(body_of(seen), fields(**owed), "the batch") or misfit(counts, counted, "request_counts") or HELD


@rule(
    "batch.record",
    SHOULD,
    "A batch keeps its `metadata`, says when it ended, and stays as it ended.",
    why="Clients find their batches again by the metadata, and fetch results by the final status and its time.",
    source=spec("Batch"),
    stage=Stage.BILLING,
    explained_by=("batch.object",),
    repeat=Repeat.NOTHING,
)
def record(created: Exchange, ended: Exchange, *later: Exchange) -> Judgement:
    batch, metadata = body_of(ended), created.request.json.get("metadata")
    if batch.get("status") not in OVER:
        return None
    times = {name: UnixTime for name, value in batch.items() if name.endswith("_at") and value is not None}
    times[f"{batch['status']}_at"] = UnixTime
    if metadata and not metadata.items() <= as_dict(batch.get("metadata")).items():
        return Broken(f"the metadata {shown(metadata)}", shown(batch.get("metadata")))
    final = fields(status=one_of(batch["status"]))
    flaws = (misfit(body_of(one), final, "a batch that was over") for one in later if one.ok)
    return misfit(batch, fields(**times), "the batch") or next(filter(None, flaws), HELD)


@rule(
    "batch.unknown-refused",
    SHOULD,
    "A batch that does not exist gets 404, and one for a file that does not exist is refused or fails.",
    why="The client polls for ever, or retries what looks like an outage.",
    source=spec("GET /batches/{batch_id} and POST /batches", derived=True),
    stage=Stage.BILLING,
    explained_by=("errors.not-retried", "errors.status"),
)
def unknown_refused(exchange: Exchange, *, what: str) -> Judgement:
    # The file may be looked for only after the batch has been made.
    if exchange.request.method == "POST" and body_of(exchange).get("status") in ("validating", "failed"):
        return None
    return judge_refused(exchange, what, 404)


@rule(
    "batch.cancel",
    MUST,
    "A batch whose cancellation is accepted becomes `cancelled`, and keeps the results that it has.",
    why="The client goes on paying for a batch that it stopped, or loses results that it paid for.",
    source=spec("POST /batches/{batch_id}/cancel"),
    stage=Stage.BILLING,
    explained_by=("batch.object",),
    repeat=Repeat.NOTHING,
)
def cancel(cancellation: Exchange, last: Exchange) -> Judgement:
    batch = body_of(last)
    # It may have been as good as over when the cancellation came.
    if body_of(cancellation).get("status") not in ("validating", "in_progress", "cancelling", "cancelled"):
        return None
    if batch.get("status") == "completed":
        return Broken("the status 'cancelled'", "'completed'")
    if batch.get("status") != "cancelled":
        return None
    done = as_dict(batch.get("request_counts")).get("completed")
    return expect(not done or bool(batch.get("output_file_id")), f"an output file with its {done} results", "none")


def listed_ids(page: Exchange) -> list[str]:
    return [as_str(as_dict(entry).get("id")) for entry in as_list(body_of(page).get("data"))]


@rule(
    "batch.pages",
    MUST,
    "Batches are listed in pages: `limit` bounds one, `has_more` tells of the next, and `after` moves on to it.",
    why="The official client follows the pages by itself, so it repeats batches for ever or never sees the rest.",
    source=spec("GET /batches"),
    stage=Stage.BILLING,
    repeat=Repeat.NOTHING,
    optional=True,
)
def pages(first: Exchange, *following: Exchange) -> Judgement:
    """Pages of one batch each, out of several; the second was asked for `after` the first."""
    ids = listed_ids(first)
    if len(ids) > 1:
        return Broken("one batch for `limit=1`", f"{len(ids)} batches")
    if ids and not body_of(first).get("has_more"):
        return Broken("`has_more: true`, as there are more batches", shown(body_of(first).get("has_more")))
    if not (ids and following and following[0].ok):
        return None
    if not listed_ids(following[0]):
        return Broken(f"the batch after {shown(ids[0])}, as `has_more` promised", "an empty page")
    return expect(ids[0] not in listed_ids(following[0]), f"the batch after {shown(ids[0])}", "that same batch again")
